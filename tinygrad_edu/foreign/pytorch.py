"""PyTorch's dialect. It is never imported here: whoever hands us a tensor has done that."""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..support.arrays import Array
from .dialect import Dialect
from .errors import ReadError, their_code


def is_torch(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.Tensor | torch.nn.Module)


def trainable(model: Any) -> Any:
    """The model, or a copy if it was made in inference mode, where a tensor can keep no graph."""
    if not is_torch(model):
        return model
    torch = sys.modules["torch"]
    if any(map(torch.nn.parameter.is_lazy, model.parameters())):
        raise ValueError("a lazy layer has no weights yet: call the model once first")
    with torch.inference_mode(False):
        return copy.deepcopy(model) if any(p.is_inference() for p in model.parameters()) else model


class PyTorch(Dialect):
    is_trusted = adds_to_old_gradients = holds_arrays = marks_weights = True
    keeps_results = False
    grad = "grad"

    @property
    def kind(self) -> Any:
        return type(self.node)

    def array(self, node: Any, role: str) -> Array:
        tensor = node if role == "data" else node.grad
        if tensor is None:
            return np.zeros(())
        tensor = tensor.detach().to_dense()
        is_double = tensor.element_size() == 8 or not tensor.is_floating_point()
        return np.array((tensor.double() if is_double else tensor.float()).numpy(force=True))

    def write(self, node: Any, role: str, numbers: Any) -> None:
        setattr(node, role, self.held_like(node, numbers))

    def held_like(self, old: Any, numbers: Any) -> Any:
        return old.new_tensor(np.broadcast_to(numbers, old.shape).copy())

    def edges(self, node: Any) -> list[tuple[Any, Any]]:
        raise ReadError("PyTorch's graph cannot be read. error_flow takes a stack of Linears")

    def has_readable_graph(self, node: Any) -> bool:
        return True

    def graph(self, *roots: Any) -> Iterator[Any]:
        """Its ops and its leaves. It keeps no tensors in between."""
        stack, seen = [root.grad_fn for root in roots], {}
        while stack:
            if (op := stack.pop()) is not None and id(op) not in seen:
                seen[id(op)] = op
                yield getattr(op, "variable", op)
                stack += (earlier for earlier, _ in op.next_functions)

    def is_computed(self, node: Any) -> bool:
        return not node.is_leaf

    def can_go_back_from(self, result: Any) -> bool:
        return is_torch(result) and result.requires_grad

    def backward(self, root: Any) -> None:
        self.pull_back([root], [np.ones(root.shape)])

    def pull_back(self, outputs: Sequence[Any], douts: Sequence[Array]) -> None:
        tensors = [self.held_like(out, dout) for out, dout in zip(outputs, douts)]
        with their_code():
            sys.modules["torch"].autograd.backward(outputs, tensors, retain_graph=True)

    def mark_of(self, result: Any) -> Any:
        return result.grad_fn

    def gradient_reader(self, result: Any) -> Callable[[], Array | None]:
        """A computed tensor keeps no gradient, but a hook that returns None sees it pass."""
        seen: list[Any] = []
        hook = result.register_hook(
            lambda grad: seen.append(None if grad is None else self.array(grad, "data"))
        )

        def read() -> Array | None:
            hook.remove()
            return seen[-1] if seen else None

        return read

    def on_maximizing(self, tell: Callable[[], None]) -> Callable[[], None]:
        def before_step(optimizer: Any, *_: Any) -> None:
            if all(group.get("maximize") for group in optimizer.param_groups):
                tell()

        hooks = sys.modules["torch.optim.optimizer"]
        return hooks.register_optimizer_step_pre_hook(before_step).remove  # type: ignore[no-any-return]

    def input_forms(self) -> list[Callable[[Array], Any]]:
        tensor = self.node.new_tensor
        as_tokens = [lambda x: tensor(x).long(), lambda x: tensor(x[None]).long()]
        return [tensor, lambda x: tensor(x[None]), *as_tokens]

    @contextmanager
    def borrowing(self, nodes: Sequence[Any]) -> Iterator[None]:
        """A call may change a tensor in place, as an Embedding with max_norm does."""
        torch = sys.modules["torch"]
        leaves = [node for node in nodes if is_torch(node) and node.is_leaf]
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            own = [leaf for leaf in leaves if not leaf.is_inference()]
            with self.restoring(own, "data", "grad"):
                for leaf in own:
                    leaf.data = leaf.data.clone()
                yield
