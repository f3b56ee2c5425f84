"""The search's pages: the live one, the one-file sheet and the record. `web` serves the first."""
