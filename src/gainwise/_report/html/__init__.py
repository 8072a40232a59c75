"""One-file HTML pages."""
