"""Boosted trees: growing them with LightGBM, and scoring them without it."""
