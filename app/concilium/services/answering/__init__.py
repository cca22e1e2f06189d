"""Answering cases, each with its audit record."""
