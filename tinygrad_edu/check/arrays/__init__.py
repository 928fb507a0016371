"""A backward pass on arrays, held against its forward pass. An array op is many scalar ones.

slopes.py    the slope of each output by each input, from finite differences
patterns.py  holds their slopes beside those, and names the slip by how they differ
words.py     explains a slip, entry by entry
layer.py     `check_layer`, with calling.py for the ways in which a layer is written
nodes.py     `gradcheck` for the nodes of an engine of arrays
"""
