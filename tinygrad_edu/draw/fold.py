"""Choose which Values of a big graph to draw. The others are folded into one box."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count

from ..engine import Value

_PARENTS = 3  # drawn for one node
_LEAVES = 3  # drawn beyond the fold


def shown_nodes(
    order: Sequence[Value],
    gradients: Mapping[Value, float],
    paths: Sequence[Sequence[Value]],
    max_nodes: int,
) -> set[Value]:
    """All nodes if they fit a page; else the ends of `paths`, and what is near and weighs most."""
    if len(order) <= max_nodes and _fits(order, max_nodes):
        return set(order)
    budget, max_depth = max(max_nodes // 4, 2), max(max_nodes // 15, 1)
    root = order[-1]

    def weight(node: Value) -> tuple[float, float]:
        return abs(gradients[node]), abs(node.data)

    shown = {root} | {node for path in paths for node in (*path[: max_depth + 1], path[-1])}

    # A computed node is added only once all its children are there, so that its arrows add up.
    waiting = Counter(parent for node in order for parent in node.parents)
    tiebreak = count()
    queue = [(0, 0, next(tiebreak), root)]
    while queue:
        rank, depth, _, node = heapq.heappop(queue)
        if node not in shown and len(shown) >= budget:
            continue
        shown.add(node)
        waiting.subtract(node.parents)
        ready = [p for p in dict.fromkeys(node.parents) if not waiting[p]]
        if depth < max_depth:
            # The heaviest parent keeps its child's rank, so the main line is followed furthest.
            for place, parent in enumerate(heapq.nlargest(_PARENTS, ready, key=weight)):
                heapq.heappush(queue, (rank + place, depth + 1, next(tiebreak), parent))

    if paths:
        return shown
    # Leaves that lie wholly beyond the fold need one arrow each, so they come first.
    near = {parent for node in shown for parent in node.parents}
    leaves = (node for node in order if not node.parents and node not in shown)
    return shown | set(
        heapq.nlargest(_LEAVES, leaves, key=lambda v: (bool(v.label), v not in near, weight(v)))
    )


def _fits(order: Sequence[Value], max_nodes: int) -> bool:
    depth: dict[Value, int] = {}
    for node in order:
        depth[node] = 1 + max(map(depth.__getitem__, node.parents), default=0)
    n_edges = sum(len(node.parents) for node in order)
    return depth[order[-1]] <= max(max_nodes // 4, 8) and n_edges <= 2 * max_nodes
