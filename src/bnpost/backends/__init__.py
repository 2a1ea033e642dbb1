"""The only modules that import pgmpy, PyMC or ArviZ."""
