"""Images: uint8 pixels of one shape, from folders or arrays."""
