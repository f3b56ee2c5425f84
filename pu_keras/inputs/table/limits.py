"""The largest input that the readers take."""

MAX_COLUMNS = 25_000
MAX_CELL = 1_000_000
MAX_LINE = 10_000_000
MAX_CATEGORIES = 100_000
MAX_PIXELS = 150_000_000
MAX_SIDE = 4096
"""The longest side that images can be resized to."""
