"""Sheets of rows that go out to reviewers, and tables of verdicts that come back."""
