"""After the answer: outcomes, live figures and the next dataset."""
