"""PU data: what the labels mean, how rows are split, encoded and batched."""
