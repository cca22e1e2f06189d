"""Reports and model cards as HTML."""
