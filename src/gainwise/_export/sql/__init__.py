"""A rule as one SELECT."""
