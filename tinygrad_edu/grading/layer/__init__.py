"""`check_layer`: a backward pass that is written with NumPy."""
