"""A backward pass on arrays, held against its forward pass. An array op is many scalar ones.

slopes.py      the slope of each output by each input: the one finite-difference check for arrays
patterns.py    holds a backward pass beside those, and names its mistake by how they differ
entry_rows.py  `gradcheck` for a NumPy function, and for nodes that hold arrays
"""
