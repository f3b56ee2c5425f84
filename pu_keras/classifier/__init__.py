"""The trained product, its folder on disk, its reasons and its check of new input."""
