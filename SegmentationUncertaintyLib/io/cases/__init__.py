"""The tables and folders of cases that `cohort`, `train`, `calibrate` and `evaluate` take."""
