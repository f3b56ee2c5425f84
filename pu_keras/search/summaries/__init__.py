"""What a search's ledger adds up to: the flow of its rows, its curve, and its reviewers' work."""
