"""`audit` and `verify`, with their records and views."""
