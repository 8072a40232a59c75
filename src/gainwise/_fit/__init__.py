"""Making rules from cases, and measuring them on cases that they had not seen."""
