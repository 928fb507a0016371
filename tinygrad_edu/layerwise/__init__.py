"""A run of a model as calls of layers, and the closed form of their gradients."""
