"""Models of P(class | case), and how they are trained."""
