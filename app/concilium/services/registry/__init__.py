"""What is stored: datasets, models, their versions and their evidence."""
