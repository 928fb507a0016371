"""Mark gradients that were worked out by hand, and name the mistake."""
