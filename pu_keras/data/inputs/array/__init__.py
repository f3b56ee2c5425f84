"""Arrays: float32 rows of one shape."""
