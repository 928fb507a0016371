"""Released pickles name modules by where they were then. This lets them find their contents."""

import sys
from importlib import import_module
from types import ModuleType

_NOW_IN = {
    "activations": ["nn.activations"],
    "errors": ["support.errors", "guards"],
    "graph": ["autodiff.gradients", "foreign.mirror"],
    "ops": ["autodiff.ops"],
    "weights": ["nn.weights", "nn.readonly"],
}
_RENAMED = {"checked_rule": "_checked_rule"}


def add_aliases() -> None:
    for old, homes in _NOW_IN.items():
        alias = ModuleType(f"{__package__}.{old}")
        for home in homes:
            contents = vars(import_module(f"{__package__}.{home}"))
            vars(alias).update((k, v) for k, v in contents.items() if not k.startswith("__"))
        vars(alias).update({_RENAMED[k]: v for k, v in vars(alias).items() if k in _RENAMED})
        sys.modules[alias.__name__] = alias
