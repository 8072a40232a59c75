"""Gains, formulas, constraints and the decision kernel. Arrays only: no files, no frames."""
