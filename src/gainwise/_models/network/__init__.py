"""A small neural network on the bins."""
