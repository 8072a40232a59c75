"""Each result as sentences and small tables."""
