"""Models of outcomes that depend on the action."""
