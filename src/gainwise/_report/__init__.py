"""Text, charts and HTML from figures that arrive computed."""
