"""`check_engine`: a student's own `Value` class, tested from outside.

trial.py          runs a few lines on their engine and on ours
single_ops.py     tries `backward` and each op alone, where nothing else can be at fault
combined_ops.py   tries each op with others that have passed, and then the order of the nodes
own_methods.py    finds the ops that have names of their own
scalar_search.py  runs those trials, and drops what another bug explains
array_search.py   tries arrays, by the expressions of array_ops.py
engine_report.py  says what was found
"""
