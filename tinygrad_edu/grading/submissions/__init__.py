"""Work as students hand it in, from a class's download to the reports on one engine.

downloads.py  which files belong to which student, and a safe copy of them
running.py    a process for each student, side by side
worker.py     that process: the table of checks, and their result
finding.py    which class of which file is the engine
reading.py    a script or a notebook, as statements
slicing.py    which of these a class needs
loading.py    runs them, as modules that can import each other
"""
