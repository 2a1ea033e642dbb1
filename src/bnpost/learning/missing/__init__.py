"""Learning from cases with missing cells and hidden variables."""

from bnpost.learning.missing.given import fit, log_evidence

__all__ = ["fit", "log_evidence"]
