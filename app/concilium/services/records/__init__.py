"""The audit trail: reading it, and erasing from it."""
