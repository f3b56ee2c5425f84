"""The members of the automatic method. Each file holds one model."""
