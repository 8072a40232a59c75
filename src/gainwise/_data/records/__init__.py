"""What is observed is rarely what is classified: records become one case per unit."""
