"""`check_network`: what a student builds on the engine.

engine_bugs.py  the bugs of their engine that the network meets, which are not the network's
listing.py      what `parameters()` and `zero_grad()` do, and places that share a weight
reach.py        finds out which weights get a gradient, and which move the output
gradients.py    judges that: weights that are not listed, not read or cut off, and wrong slopes
plain_stack.py  judges a plain stack: its activations, and units that start alike
ideas.py        the idea behind each kind of slip, in a network or a loop
"""
