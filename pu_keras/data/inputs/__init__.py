"""The input kinds. Each folder reads, describes, encodes, serves and shows one kind of row."""
