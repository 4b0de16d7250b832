"""Many studies unattended, and the review of the doubtful ones."""
