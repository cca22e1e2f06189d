"""The link to the health record."""
