"""What to measure next: plans that order tests one at a time, and stop."""
