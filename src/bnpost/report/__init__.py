"""Pages and pictures. A report lays results out and computes no statistics."""
