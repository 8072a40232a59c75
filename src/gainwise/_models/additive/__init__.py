"""Models that add up a table for each column."""
