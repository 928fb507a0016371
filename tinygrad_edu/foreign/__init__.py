"""The one door for other people's nodes and models. Behind it, all is a graph of Values.

roles.py        which attribute of a node holds its data, its grad, its parents and so on
dialect.py      how to read and set their nodes, make a leaf and run backward
spelling.py     the same as lines of Python, found by trying their class; expressions.py has the ops
pytorch.py      PyTorch's dialect
nodes.py        finds the dialect of a node, and the numbers in lists of nodes
errors.py       carries an error from their code to our report
mirror.py       their graph as Values; known_ops.py recognises an op, and closures.py tries its step
held.py         the nodes that a model holds; weights.py has their numbers as one array
network.py      runs their network; stack.py reads it as dense layers
"""
