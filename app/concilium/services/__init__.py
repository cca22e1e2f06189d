"""Use cases. Only this layer opens transactions."""
