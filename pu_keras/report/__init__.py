"""The JSON and HTML report, and its plots."""
