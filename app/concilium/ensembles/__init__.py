"""Ensembles as scikit-learn estimators, imported on first use: scoring needs none of them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
