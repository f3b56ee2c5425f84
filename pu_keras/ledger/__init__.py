"""What a model folder knows of a search: its rows, and every draw and verdict on them."""
