"""What users run: analyse, update, change, cohort, calibrate, evaluate and train."""
