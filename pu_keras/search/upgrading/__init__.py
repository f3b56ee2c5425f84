"""Turns the search of an earlier release into a store, and takes its rows in."""
