"""Opens what earlier releases stored. Each module brings one kind of file to today's form.

The rest of the package knows only the current formats. tests/test_compatibility.py opens a file of
each kind from each release.
"""
