"""Pick T1, T1c, T2 and FLAIR among the series of an examination."""
