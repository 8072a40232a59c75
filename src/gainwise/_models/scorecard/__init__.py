"""Scorecards: whole points for a few bins of a few columns."""
