"""Brings rows into the store, and decides which of them it knows already."""
