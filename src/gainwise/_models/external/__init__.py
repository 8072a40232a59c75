"""Another model's outputs, and their calibration."""
