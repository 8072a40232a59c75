"""Policies turn probabilities into actions: the Bayes rule, an action for each cell, or a plan of tests."""
