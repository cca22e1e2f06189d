"""From columns of text to features, labels and patients."""
