"""Documents: text files, strings, and the text columns of a table."""
