"""What a cohort tells that no single case can: which cases are unusual, and the means of its groups."""

ALL_GROUPS, NO_GROUP = "(all)", "(none)"
