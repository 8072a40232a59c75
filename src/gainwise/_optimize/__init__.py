"""The prices that keep a rule within its constraints, and batches that keep them exactly."""
