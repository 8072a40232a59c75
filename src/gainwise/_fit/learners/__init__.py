"""Each way of making a rule from cases is a learner. `choosing.py` picks one."""
