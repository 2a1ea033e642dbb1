"""From cases to tables and structures."""
