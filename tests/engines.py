"""Engines in the styles that students write, as source text in which bugs can be planted."""

import textwrap
from typing import NamedTuple

# For each op: its method, its value, and its slope by each operand, in x, y and the value v.
OPS = {
    "+": ("__add__", "x + y", ["1.0", "1.0"]),
    "*": ("__mul__", "x * y", ["y", "x"]),
    "**": ("__pow__", "x ** y", ["y * x ** (y - 1)"]),
    "exp": ("exp", "math.exp(x)", ["v"]),
    "log": ("log", "math.log(x)", ["1 / x"]),
    "tanh": ("tanh", "math.tanh(x)", ["1 - v * v"]),
    "relu": ("relu", "max(x, 0.0)", ["float(x > 0)"]),
}
WRONG_SLOPES = {
    "+": ["1.0", "-1.0"], "*": ["x", "y"], "**": ["y * x ** y"], "exp": ["x"], "log": ["1 / v"],
    "tanh": ["1 - x * x"], "relu": ["1.0"],
}  # fmt: skip


class Style(NamedTuple):
    data: str
    grad: str
    parents: str
    op: str
    backward: str
    holder: str  # what the parents are kept in
    slopes: str  # "closure", "tuple", "pairs" or "switch"
    extra: str = ""
    number: str = "{}"


STYLES = {
    "micrograd": Style("data", "grad", "_prev", "_op", "backward", "set", "closure"),
    "slots": Style(
        "data", "grad", "_children", "_op", "backward", "tuple", "tuple",
        "__slots__ = ('data', 'grad', '_children', '_op', '_local_grads')",
    ),
    "pairs": Style("value", "gradient", "parents", "op", "backprop", "list", "pairs"),
    "arrays": Style(
        "val", "grad", "_childs", "_operation", "backward", "tuple", "closure", "", "np.array({})"
    ),
    "by value": Style(
        "v", "grad", "_operands", "op", "backward", "tuple", "closure",
        "def __eq__(self, other): return self.v == other.v",
    ),
    "switch": Style("data", "grad", "_prev", "_op", "backward", "tuple", "switch"),
}  # fmt: skip

# Each fills `order`, whose nodes then hand their gradients on from first to last.
WALKS = {
    None: """
        def visit(n):
            if id(n) not in seen:
                seen.add(id(n))
                for p in parents(n): visit(p)
                order.insert(0, n)
        visit(self)""",
    "every path": """
        def visit(n):
            order.append(n)
            for p in parents(n): visit(p)
        visit(self)""",
    "first visit": """
        def visit(n):
            if id(n) not in seen:
                seen.add(id(n))
                order.append(n)
                for p in parents(n): visit(p)
        visit(self)""",
    "breadth first": """
        order.append(self)
        for n in order:
            for p in parents(n):
                if id(p) not in seen:
                    seen.add(id(p))
                    order.append(p)""",
}
WALKS["not reversed"] = WALKS[None].replace("insert(0, n)", "append(n)")
WALKS["pushed twice"] = WALKS[None].replace("seen.add(id(n))", "pass")

BUGS = [
    ("seed", "backward"),
    *(("order", walk) for walk in WALKS if walk),
    *((kind, op) for kind in ("overwrites", "upstream", "derivative") for op in [*OPS, "all"]),
    *((kind, op) for kind in ("detached", "raises", "none") for op in OPS),
    *(("value", op) for op in [*OPS, "-", "/"]),
]
KINDS = {"detached": "derivative", "none": "raises"}  # two ways to one kind


def source(style, *bugs):
    s = STYLES[style]

    def has(kind, op):
        return (kind, op) in bugs or (kind, "all") in bugs

    def push(op, target, slope):
        upstream = "" if has("upstream", op) else f" * out.{s.grad}"
        return f"{target}.{s.grad} {'=' if has('overwrites', op) else '+='} ({slope}){upstream}"

    methods, steps = [], []
    for op, (method, value, slopes) in OPS.items():
        slopes = WRONG_SLOPES[op] if has("derivative", op) else slopes
        slopes = ["0.0"] * len(slopes) if has("detached", op) else slopes
        operands = ["self", "other"][: len(slopes)]
        body = [f"x = float(self.{s.data})"]
        if len(slopes) == 2:
            body += ["other = other if isinstance(other, Value) else Value(other)"]
            body += [f"y = float(other.{s.data})"]
        elif op == "**":
            body += ["assert isinstance(other, (int, float))", "y = other"]
        body += [f"v = {value}" + " + 0.5" * has("value", op) + " + oops" * has("raises", op)]
        parents = operands[:-1] if has("orphan", op) and s.slopes == "closure" else operands
        body += [f"out = Value(v, [{', '.join(parents)}], {op!r})"]
        if s.slopes == "closure":
            lines = [f"    {push(op, *pair)}" for pair in zip(operands, slopes)]
            body += ["def back():", *lines] + ["out._backward = back"] * (not has("detached", op))
        elif s.slopes == "switch":
            body += [f"out.kept = x, {'y' if 'y' in value else 0}, v"]
            lines = [f"    {push(op, f'out.{s.parents}[{i}]', d)}" for i, d in enumerate(slopes)]
            steps += [f"if out.{s.op} == {op!r}:", "    x, y, v = out.kept", *lines]
        else:
            listed, edges = f"({', '.join(slopes)},)", f"out.{s.parents}"
            if s.slopes == "tuple":
                body += [f"out._local_grads = {listed}"]
                edges = f"zip({edges}, out._local_grads)"
            else:
                body += [f"{edges} = list(zip({edges}, {listed}))"]
            steps += [f"if out.{s.op} == {op!r}:", f"    for p, d in {edges}: {push(op, 'p', 'd')}"]
        body += ["return out"] * (not has("none", op))
        signature = f"def {method}(self{', other' * ('y' in value)}):"
        methods += [signature, *(f"    {line}" for line in body)]

    walk = textwrap.dedent(WALKS[next((how for kind, how in bugs if kind == "order"), None)])
    parents = f"[p for p, _ in n.{s.parents}]" if s.slopes == "pairs" else f"n.{s.parents}"
    backward = [
        f"order, seen, parents = [], set(), lambda n: {parents}",
        *walk.splitlines(),
        "pass" if has("seed", "backward") else f"self.{s.grad} = {s.number.format('1.0')}",
        "for out in order:",
        *(f"    {line}" for line in steps or ["out._backward()"]),
    ]
    members = [
        s.extra,
        "def __init__(self, data, parents=(), op=''):",
        f"    self.{s.data}, self.{s.grad} = {s.number.format('data')}, {s.number.format('0.0')}",
        f"    self.{s.parents}, self.{s.op} = {s.holder}(parents), op",
        "    self._backward = lambda: None" * (s.slopes == "closure"),
        *methods,
        "__radd__, __rmul__ = __add__, __mul__",
        "def __neg__(self): return self * -1",
        "def __sub__(self, other): return self + (-other)",
        "def __rsub__(self, other): return "
        + ("self - other" if has("value", "-") else "-self + other"),
        "def __truediv__(self, other): return self * other ** -1",
        "def __rtruediv__(self, other): return "
        + ("self / other" if has("value", "/") else "self ** -1 * other"),
        "def sigmoid(self): return (1 + (-self).exp()) ** -1",
        f"def {s.backward}(self):",
        *(f"    {line}" for line in backward),
    ]
    return "import math\nimport numpy as np\nclass Value:\n" + textwrap.indent(
        "\n".join(members), "    "
    )


def engine(style, *bugs):
    variables = {}
    exec(source(style, *bugs), variables)
    return variables["Value"]
