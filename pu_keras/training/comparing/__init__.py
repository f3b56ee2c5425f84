"""Several methods on the same splits of a user's data."""
