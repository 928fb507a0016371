"""What goes into a network and what is kept of it: toy data, CSV tables and model files."""
