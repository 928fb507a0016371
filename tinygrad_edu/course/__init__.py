"""The course of six weeks. The exercises import the names here, and `tinygrad-edu course` the rest.

weeks.py         what each week holds, and where the sources are
notebooks.py     makes a notebook of a source
earlier_work.py  what a week starts from, for a student who has no work of the week before
"""

from .earlier_work import Week1Value, Week2MLP
from .weeks import steps_of_week

__all__ = ["Week1Value", "Week2MLP", "steps_of_week"]
