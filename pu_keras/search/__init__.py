"""Carries a search on from a model folder: the next rows, the verdicts, the stop and the page."""
