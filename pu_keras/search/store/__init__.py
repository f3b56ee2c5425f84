"""The rows of a search as they came, and the ledger of all that has happened to them."""
