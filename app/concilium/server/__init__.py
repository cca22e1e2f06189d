"""Joins the entry points into running processes."""
