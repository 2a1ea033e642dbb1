"""Finding one good structure."""

from bnpost.dags.search.methods import METHODS, Found, find

__all__ = ["METHODS", "Found", "find"]
