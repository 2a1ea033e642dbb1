"""Learning from cases with missing cells and hidden variables."""

from bnpost.missing.given import fit, log_evidence
from bnpost.missing.joint import learn
from bnpost.missing.structural import search

__all__ = ["fit", "learn", "log_evidence", "search"]
