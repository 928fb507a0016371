"""Work as students hand it in, from a class's download to each student's marks.

In the command's own process, which runs none of their code:
entries.py       the files of a folder or a ZIP, and a safe copy of them
namings.py       how course systems name those files
students.py      which files are one student's
runner.py        hands each student's work to a worker, as a task of result.py

In a worker:
worker.py        a process for each task, which guard.py keeps inside its folder
statements.py    a script or a notebook, as statements
classes.py       the classes in them, and which is the engine
slicer.py        which statements a name needs
loader.py        runs them, as modules that can import each other
mark_engine.py   the marks for an engine, with mark_network.py
mark_steps.py    or the marks by a teacher's steps
"""
