"""`check_engine`: a student's own `Value` class, tested from outside.

ops.py       the expressions by which each op is tried
adapter.py   how their class makes a node, spells an op and runs backward
trial.py     runs one expression on their engine and on ours
alone.py     tries `backward` and each op alone, where nothing else can be at fault
together.py  tries each op with others that have passed, and then the order of the nodes
arrays.py    tries arrays, by the expressions of array_ops.py
search.py    runs these, and drops what another bug explains
report.py    says what was found
"""
