"""The posterior over structures by sampling, and what all samplers share."""

from bnpost.dags.mcmc.learner import posterior

__all__ = ["posterior"]
