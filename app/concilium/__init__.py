"""A council of classifiers for clinical decision support.

The public names are imported on first use, so that a command starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
