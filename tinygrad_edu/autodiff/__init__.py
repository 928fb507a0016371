"""More of the calculus: ops on many Values, and derivatives that leave every `.grad` alone."""
