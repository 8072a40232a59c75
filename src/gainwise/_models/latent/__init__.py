"""Latent class models of tests' results."""
