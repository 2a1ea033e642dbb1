"""Variables, graphs, cases, errors, compiling and parallel jobs."""
