"""Deleting leaves bytes behind in the files of both databases. Wiping removes those."""
