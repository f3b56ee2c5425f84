"""The search: it keeps rows and people's verdicts in a model folder, and uses the library.

`store` holds the rows and the ledger, and `intake` brings rows into it. `choosing` offers rows on
`sheets` or on the `web` page. `estimates` and `stopping` say how far the search has come.
"""
