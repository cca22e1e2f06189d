"""Work for a worker: asking for it, its attempts, and doing it."""
