"""Errors, argument checks, progress, threads, compiling and safe writing."""
