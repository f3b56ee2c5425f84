"""Readers of the formats in which databases export references.

Each module has `START`, a pattern for the beginning of a reference, and `read`, which gives every
reference of a file with the tags of RIS.
"""
