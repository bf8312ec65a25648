"""`draft`: a goal in prose becomes an epic, through the audit's diagnosis and filing."""
