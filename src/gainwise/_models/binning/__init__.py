"""Cutting each column into bins."""
