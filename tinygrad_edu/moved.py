"""Released pickles name things by where they were then. This lets them find those things.

They also name `tape.eager.Cell` and `nn.MLP`, which those modules import, and much that has not
moved. tests/released/ holds pickles of every release, which fail if any of it does.
"""

import sys
from types import ModuleType

from .autodiff import gradients, ops
from .foreign.mirror import trace
from .nn.readonly import _Snapshot
from .nn.weights import Weights
from .support.errors import NumericError, RecordError

_OPS = ("custom_op", "dot", "logsumexp", "maximum", "mean", "minimum", "softmax", "total")
_OLD_MODULES: dict[str, dict[str, object]] = {
    "errors": {"NumericError": NumericError, "RecordError": RecordError},
    "graph": {"grad": gradients.grad, "jacobian": gradients.jacobian, "trace": trace},
    "ops": {name: getattr(ops, name) for name in _OPS} | {"_checked_rule": ops.checked_rule},
    "weights": {"Weights": Weights, "_Snapshot": _Snapshot},
}


def add_aliases() -> None:
    for old, contents in _OLD_MODULES.items():
        alias = sys.modules[f"{__package__}.{old}"] = ModuleType(f"{__package__}.{old}")
        vars(alias).update(contents)
