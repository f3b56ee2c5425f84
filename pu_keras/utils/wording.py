"""Small helpers for sentences."""


def counted(number: int, one: str, several: str | None = None) -> str:
    """A number with the words that fit it.

    >>> counted(1, "row"), counted(1200, "row"), counted(2, "row is", "rows are")
    ('1 row', '1,200 rows', '2 rows are')
    """
    return f"{number:,} {one if number == 1 else several or one + 's'}"
