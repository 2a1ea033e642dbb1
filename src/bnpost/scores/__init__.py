"""Evidences: how well a structure predicts the cases, with its tables integrated out."""

from bnpost.scores.dense import pseudo_counts, table_evidence
from bnpost.scores.scorer import Scorer

__all__ = ["Scorer", "pseudo_counts", "table_evidence"]
