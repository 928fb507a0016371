"""The engine under a student's network. What is its fault is not the network's, nor the loop's."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from typing import Any

from ...engine import Value
from ...foreign.adapter import HOLDERS, Engine
from ...foreign.dialect import Foreign
from ...foreign.expressions import OP_OF, OPS
from ...foreign.held import engine_of, is_torch, numbers_in
from ...support.text import listing
from ..engine.check_engine import check_engine
from ..feedback import Slip, unchecked


class TheirEngine:
    def __init__(self, node: Any, names: dict[str, str]) -> None:
        self.node, self.names, self.foreign = node, names, Foreign(**names)
        self.kind = engine_of(node, self.foreign)
        self.is_trusted = is_torch(node) or self.kind is Value

    def backward_from(self, root: Any) -> None:
        if self.is_trusted:
            root.backward(**({"retain_graph": True} if is_torch(root) else {}))
        else:
            self._adapter().run_backward(root)

    def _adapter(self, holder: str = "{}") -> Engine:
        engine = Engine(self.kind, holder, **self.names)
        engine.study(self.node)
        return engine

    def bugs(self) -> list[Slip]:
        if self.is_trusted:
            return []
        arrays = numbers_in(self.node, self.foreign).size > 1
        slips = check_engine(self.kind, require=(), arrays=arrays, **self.names).slips
        return [slip for slip in slips if slip.kind != "unchecked" or not self._adapter().backward]

    def excuse(self, bugs: list[Slip]) -> Slip:
        name = self.kind.__name__
        if getattr(self.kind.__init__, "__globals__", {}).get(name, self.kind) is not self.kind:
            return unchecked(f"{name} was defined again after this network was made: make it anew")
        return unchecked(
            f"the engine comes first: run check_engine({name})",
            f"It says: {bugs[0].headline} Until that is mended, a wrong number or a crash here "
            "may be the engine's doing.",
        )

    def adds_to_old_gradients(self) -> bool:
        """Some engines clear the gradients inside backward. If it cannot be told, it is False."""
        for holder in () if self.is_trusted else HOLDERS:
            with suppress(Exception), redirect_stdout(io.StringIO()):
                engine = self._adapter(holder)
                a = engine.new(1.0)
                for _ in range(2):
                    engine.run_backward(engine.apply("*", a, engine.new(3.0)))
                return bool(numbers_in(getattr(a, engine.grad), self.foreign).sum() == 6)
        return self.is_trusted

    def graph(self, root: Any) -> Iterator[Any]:
        """The nodes that `root` was computed from. For PyTorch: its ops, and the leaves."""
        torch, name = is_torch(root), self.foreign.find(root, "parents")
        stack, seen = [root.grad_fn if torch else root], {}
        while stack:
            node = stack.pop()
            if isinstance(node, list | tuple | set | dict):
                stack += node
            elif id(node) not in seen:
                seen[id(node)] = node  # kept, or its id could be given to another
                yield getattr(node, "variable", node) if torch else node
                stack.append(getattr(node, "next_functions" if torch else name, ()))


def bugs_met(bugs: list[Slip], run: Callable[[], object]) -> tuple[list[Slip], str]:
    """Those of the engine's bugs that `run` or its backward pass can meet, and a note on others."""
    if not bugs:
        return [], ""
    called, before = {"backward", "__add__", "__mul__", "sum"}, sys.getprofile()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_name))
    try:
        with suppress(Exception):
            run()
    finally:
        sys.setprofile(before)
    used = {OP_OF.get(name.lower().replace("__r", "__"), name) for name in called}
    unmet = {slip.op for slip in bugs if slip.op in OPS or slip.op.isidentifier()} - used
    ops = listing(dict.fromkeys(slip.op for slip in bugs))
    note = f"check_engine finds a bug in {ops}, which this network does not use."
    return [slip for slip in bugs if slip.op not in unmet], note
