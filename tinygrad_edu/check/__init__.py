"""Is the gradient right? The closed form, finite differences, and the reports on them."""
