"""Find the nodes of a graph that can be computed together.

Siblings have one rule, and operands that come from the same groups. The `dot`s on the same inputs
are the rows of a matrix product. Products with the same weights, as at each position of a
sequence, are the columns of one, unless one has to wait for another. Look-ups go the same way.
"""

from typing import NamedTuple

import numpy as np

from .. import rules
from ..engine import Rule
from ..support.arrays import Indices
from .array_rules import ELEMENTWISE
from .lookup import column, lookup
from .trace import Graph, Ids

MATRIX_RULES = (rules.dot, lookup)


class Group(NamedTuple):
    rule: Rule
    members: Indices
    operands: list[Indices]  # for each block that the step reads, the nodes in it
    columns: int = 1


def siblings(graph: Graph, per_row: set[int], n_trained: int) -> list[Group]:
    """The groups, each after those that it reads."""
    stages, matrices = _matrices(graph)
    inputs, trained, fixed = -1, -2, -3
    source = [inputs] * graph.n_inputs + [trained] * n_trained
    source += [fixed] * (graph.size - len(source))
    for number, group in enumerate(matrices):
        for i in group.members.tolist():
            source[i] = number
    found: dict[object, tuple[int, list[int]]] = {}
    for i, (rule, operands) in graph.nodes.items():
        if rule not in MATRIX_RULES and rule is not column:
            key = rule, i in per_row, *map(source.__getitem__, operands)
            source[i], members = found.setdefault(key, (len(matrices) + len(found), []))
            members.append(i)

    groups = matrices
    for _, members in found.values():
        rule = graph.nodes[members[0]][0]
        table = np.array([graph.nodes[i][1] for i in members], dtype=np.int64)
        blocks = list(table.T) if rule in ELEMENTWISE else [table.T.ravel()]
        groups.append(Group(rule, np.array(members), blocks))
    return sorted(groups, key=lambda group: (group.members[0] in per_row, stages[group.members[0]]))


def _matrices(graph: Graph) -> tuple[list[int], list[Group]]:
    """Each node's stage, and the groups of dots and look-ups.

    The stage counts the products on the longest path to a node. So products of one stage never
    wait for each other.
    """
    stages = [0] * graph.size
    vectors: dict[tuple[Rule, Ids, int], list[int]] = {}
    for i, (rule, operands) in graph.nodes.items():
        if rule in MATRIX_RULES:
            xs = operands[-1:] if rule is lookup else operands[len(operands) // 2 : -1]
            height = len(graph.nodes[operands[0]][1]) if rule is lookup else 0  # of the table
            rows = vectors.setdefault((rule, xs, height), [])
            stages[i] = stages[rows[0]] if rows else 1 + max(map(stages.__getitem__, xs))
            rows.append(i)
        else:
            stages[i] = max(map(stages.__getitem__, operands))

    columns: dict[tuple[Rule, int, tuple[Ids, ...]], list[tuple[Ids, list[int]]]] = {}
    for (rule, xs, _), rows in vectors.items():
        all_operands = (graph.nodes[i][1] for i in rows)
        if rule is lookup:
            weights = tuple(operands[:-1] for operands in all_operands)
        else:
            weights = tuple(operands[: len(xs)] + operands[-1:] for operands in all_operands)
        columns.setdefault((rule, stages[rows[0]], weights), []).append((xs, rows))

    groups = []
    for (rule, _, weights), pairs in columns.items():
        if rule is lookup:
            weights = tuple(graph.nodes[i][1] for (i,) in weights)
        W = np.array(weights, np.int64)
        x, members = (np.array(part, np.int64).T.ravel() for part in zip(*pairs))
        blocks = [W.T.ravel(), x] if rule is lookup else [W[:, :-1].ravel(), x, W[:, -1]]
        groups.append(Group(rule, members, blocks, len(pairs)))
    return stages, groups
