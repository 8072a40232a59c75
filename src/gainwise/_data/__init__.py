"""Files and frames as people bring them, turned into typed columns."""
