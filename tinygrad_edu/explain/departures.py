"""Where a backward pass that someone wrote by hand departs from the chain rule."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..autodiff.gradients import sweep
from ..engine import Value
from ..foreign.closures import faults, handed_on
from ..support.text import number


def departures(order: Sequence[Value], names: Mapping[Value, str]) -> Iterator[tuple[Value, str]]:
    """The nodes whose own step turns right gradients into wrong ones, each with a sentence."""
    by_op = defaultdict(list)
    for node in order:
        if node.parents:
            by_op[node._op].append(node)
    faulty = {op for op, nodes in by_op.items() if faults(nodes)}
    for node, upstream, updates in sweep(order) if faulty else ():
        before = {update.parent: update.before for update in reversed(updates)}
        theirs = handed_on(node, upstream, before) if node._op in faulty else None
        after = {update.parent: update.after for update in updates}
        for parent, gradient in (theirs or {}).items():
            if not math.isclose(gradient, after[parent], rel_tol=1e-4, abs_tol=1e-9):
                found = f"{names[parent]}.grad at {number(gradient)}, not {number(after[parent])}"
                why = "; ".join(faults([node]))
                yield node, f"At {names[node]}, your own backward leaves {found}: {why}."
                break
