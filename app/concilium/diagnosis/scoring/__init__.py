"""The parts of a model that answer a case. None needs scikit-learn."""
