"""Checks for the mistakes that give a plausible figure and no error. Each mends, refuses or notes."""
