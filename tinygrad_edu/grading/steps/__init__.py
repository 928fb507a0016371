"""An assignment as a list of steps, which a student's notebook and the marker both run.

steps_file.py   `Step`, and the teacher's file that lists them
attempt.py      one step on one student's work, and whose fault an error is
check_steps.py  all of them, and the report
"""
