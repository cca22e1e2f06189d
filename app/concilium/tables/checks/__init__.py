"""What a user is warned of before training."""
