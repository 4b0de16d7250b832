"""Results in the formats of the patient record."""
