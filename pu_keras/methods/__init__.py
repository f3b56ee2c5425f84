"""The methods: one base class for the plumbing, and a file for each objective."""
