"""Turns cells into numbers, whichever way they are spelled."""
