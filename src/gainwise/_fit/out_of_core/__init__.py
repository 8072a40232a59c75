"""For more cases than memory holds: their folds, the members that learn from them all, and their validation."""
