"""Priors and posteriors for one variable: Beta, Dirichlet and any density."""
