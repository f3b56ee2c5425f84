"""When a search may stop: an audit of the open rows, in random order."""
