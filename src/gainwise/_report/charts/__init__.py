"""Drawing only. Every number arrives computed, and matplotlib loads on first use."""
