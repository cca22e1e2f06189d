"""Who may act: keys, console sessions and signed tokens."""
