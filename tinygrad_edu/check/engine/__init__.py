"""`check_engine`: a student's own `Value` class, tested from outside.

ops.py     the expressions by which each op is tried
trial.py   runs one expression on their engine and on ours
search.py  works out which bug explains what failed
report.py  says so
"""
