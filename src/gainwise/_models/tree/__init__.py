"""The search for the small tree that earns the most."""
