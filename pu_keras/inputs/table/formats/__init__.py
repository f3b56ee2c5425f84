"""Opens each format of file, and frames, as a `Table` of cells."""
