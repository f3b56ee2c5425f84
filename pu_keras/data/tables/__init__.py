"""The table reader: from a file or a frame to named columns of text or values.

`sources.open_table` opens any format as a `Table`, `values` parses a cell, and
`columns.ColumnReader` turns a column into numbers. Nothing here knows of PU learning.
"""
