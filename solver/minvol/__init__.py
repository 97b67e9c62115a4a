"""Exact sparse factorization X = A S + b by minimum volume."""

from importlib.metadata import version

import lazy_loader

# The names of __init__.pyi load on first use, so a server or a client does not wait for Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version("minvol")
