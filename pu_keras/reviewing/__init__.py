"""The review loop: sheets of unlabeled rows that go out, and the verdicts that come back."""
