"""Rules as files and as SQL."""
