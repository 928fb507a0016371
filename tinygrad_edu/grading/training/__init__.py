"""`check_training`: a training loop, watched as it runs."""
