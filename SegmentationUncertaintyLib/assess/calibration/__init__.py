"""What is learnt from patients that a model has not seen."""
