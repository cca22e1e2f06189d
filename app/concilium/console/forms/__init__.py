"""Forms, read as what the services take."""
