"""Judging a version in use, and a candidate to replace it."""
