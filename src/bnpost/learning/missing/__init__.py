"""Learning from cases with missing cells and hidden variables."""

from bnpost.learning.missing.given import fit, log_evidence
from bnpost.learning.missing.joint import learn
from bnpost.learning.missing.structural import search

__all__ = ["fit", "learn", "log_evidence", "search"]
