"""`check_network` and `check_training`: what a student writes after the engine.

their_engine.py  runs backward on their nodes, and says whether it can be trusted
reach.py         finds out which weights get a gradient, and which move the output
layers.py        judges a plain stack: its bends, and units that start alike
search.py        `check_network`: holds that beside what the model holds and lists
watch.py         `check_training`: takes notes at each call of backward
steps.py         judges those notes
words.py         the idea behind each kind of slip
"""
