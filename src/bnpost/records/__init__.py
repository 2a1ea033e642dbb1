"""Frozen records, which are all that the layers below the facade see."""
