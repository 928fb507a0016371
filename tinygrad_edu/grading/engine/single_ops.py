"""`backward` on a lone leaf, and each op on leaves: here nothing else can be at fault."""

from collections.abc import Iterator
from contextlib import suppress

from ...autodiff.gradients import sweep
from ...engine import topological_order
from ...foreign.dialect import Dialect
from ...foreign.errors import ReadError
from ...foreign.expressions import OPS, Expr, Form, a, b
from ...foreign.mirror import Mirror
from ...foreign.spelling import code_of, takes
from ...support.attributes import replaced
from .own_methods import own_ops
from .trial import Rig, Trial, same


class Case(Rig):
    """What is known of an engine so far."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self.found: dict[tuple[str, str], Trial] = {}  # by op and kind, the smallest that shows it
        self.trials: dict[str, list[Trial]] = {}  # of each op alone
        self.refusals: dict[str, Trial] = {}  # the crash of a form that an op need not take
        self.untried: dict[str, str] = {}  # ops that are there, with why they cannot be tried
        self.uses: dict[str, set[str]] = {}  # the ops that an op is built from
        self.ops, self.other_methods = dict(OPS), list[str]()
        for own in own_ops(dialect):
            if isinstance(own, str):
                self.other_methods.append(own)
            else:
                self.ops[own[0].expr.op], self.rules[own[0].expr.op] = [own[0]], own[1]
        method = {f: self.spelling.method_for(f.expr) for forms in self.ops.values() for f in forms}
        self.forms = {op: [f for f in forms if method[f]] for op, forms in self.ops.items()}
        self.codes = {op: {code_of(method[f]) for f in self.forms[op]} - {None} for op in self.ops}
        for op, name in self.spelling.calls.items():
            if not takes(method[OPS[op][0]], len(OPS[op][0].expr.operands) - 1):
                self.forms[op], self.untried[op] = [], f"{name} takes other arguments than usual"

    def try_form(self, form: Form, point: tuple[float, ...]) -> Trial:
        return self.run(dict(zip("ab", point)), out=form.expr)

    def gradient(self, node: object) -> float:
        with suppress(ReadError):
            return self.dialect.number(node, "grad")
        return 0.0

    def sound(self, *kinds: str) -> list[str]:
        """The ops that are built from no other, and have none of these bugs."""
        bugs = {op for op, kind in self.found if kind in ("raises", "value", "derivative", *kinds)}
        return [op for op in self.trials if not self.uses[op] and op not in bugs]

    def firsts(self, op: str) -> Iterator[tuple[Expr, Trial]]:
        """Each form of the op that runs, at its first point, and on each side of a kink."""
        forms: dict[tuple[Expr, bool], Trial] = {}
        for trial in self.trials[op]:
            if not trial.crash and not trial.no_numbers:
                side = op in ("relu", "abs") and trial.leaves["a"] < 0
                forms.setdefault((trial.steps["out"], side), trial)
        return ((form, trial) for (form, _), trial in forms.items())

    def blame(self, op: str, kind: str, trial: Trial, why: str = "") -> None:
        """`why` is a key of the report's reasons, where the evidence singles one out."""
        trial.why = why
        self.found.setdefault((op, kind), trial)

    def blame_backward(self, kind: str, trial: Trial, why: str = "") -> None:
        """For a bug through which no gradient can be judged."""
        self.found = {k: t for k, t in self.found.items() if k[1] == "value" or "out" not in t.got}
        self.blame("backward", kind, trial, why)
        self.backward = ""


def try_habits(case: Case) -> None:
    """Some engines clip their gradients, and some keep them as nodes. Neither is a bug."""
    first = case.run({"a": 3.0}, out=a)
    if not same(first.got.get("a", 0), 1) and case.forms["+"]:  # it may not go back from a leaf
        first = first if "a" in first.no_numbers else case.run({"a": 3.0, "b": 5.0}, out=a + b)
    if "a" in first.no_numbers:  # no arithmetic has yet been done to that gradient
        case.grads_are_nodes = case.dialect.roles.is_node(
            case.dialect.held(first.nodes["a"], "grad")
        )
    if case.forms["*"]:
        small, large, larger, negative = (
            case.run({"a": 0.01, "b": x}, out=a * b).got.get("a", 0)
            for x in (0.02, 1e9, 1e12, -1e9)
        )
        if same(small, 0.02) and large > small and same(large, larger) and same(large, -negative):
            case.clips_at = large


def try_backward(case: Case) -> None:
    """Whether a fault on a lone leaf matters shows on the smallest real graphs."""
    leaf, fresh = case.run({"a": 3.0}, out=a), case.gradient(case.spelling.new(3.0))
    if isinstance(leaf.error, NotImplementedError):
        case.backward = ""
    if not case.backward or not (leaf.crash or leaf.wrong or fresh):
        return
    forms = (form for op in ("*", *OPS) for form in case.forms[op][:1])
    real = [t for form in forms if "out" in (t := case.try_form(form, form.points[0])).got]
    if not leaf.crash:
        _blame_seed(case, leaf, real, fresh)
    elif cured := next((trial for trial in real if _only_lacks_a_seed(case, trial)), None):
        _blame_no_seed(case, cured)
    elif all(trial.crash == leaf.crash for trial in real):
        case.blame_backward("raises", leaf)


def _blame_seed(case: Case, leaf: Trial, real: list[Trial], fresh: float) -> None:
    wrong = [t for t in real if t.wrong and "out" not in t.wrong] if real else [leaf]
    nothing = [t for t in wrong if not any(map(t.got.get, t.leaves))]
    if wrong and (fresh or leaf.got["a"]):
        case.blame_backward("seed", wrong[0], "fresh" if fresh else "other seed")
    elif nothing and not any(case.gradient(trial.nodes["out"]) for trial in real):
        _blame_no_seed(case, nothing[0])


def _seed_line(case: Case) -> str:
    return (
        f"out.{case.dialect.grad} = {case.spelling.holder.format(1.0)}  # since backward does not"
    )


def _blame_no_seed(case: Case, trial: Trial) -> None:
    case.blame("backward", "seed", trial)
    case.before_backward = [_seed_line(case)]


def _only_lacks_a_seed(case: Case, trial: Trial) -> bool:
    with replaced([case], "before_backward", [[_seed_line(case)]]):
        seeded = case.run(trial.leaves, out=trial.steps["out"])
    return bool(trial.crash or trial.wrong) and not (seeded.crash or seeded.wrong)


def try_op(case: Case, op: str) -> None:
    for form in case.forms[op]:
        _try_points(case, op, form)
    if op in case.refusals and op not in case.trials:
        case.trials[op] = [case.refusals[op]]
    for trial in case.trials.get(op, ()):
        if trial.crash:
            _blame_crash(case, op, trial)
        elif trial.wrong:
            case.found.setdefault((op, _kind(trial)), trial)
    if (op, "value") in case.found:  # which brings wrong gradients with it
        case.found.pop((op, "derivative"), None)
    called = {code for trial in case.trials.get(op, ()) for code in trial.called}
    case.uses[op] = {other for other in case.ops if (case.codes[other] - case.codes[op]) & called}


def _try_points(case: Case, op: str, form: Form) -> None:
    trials = [case.try_form(form, point) for point in form.points]
    refused = {refusal.crash for other, refusal in case.refusals.items() if other != "**"}
    # 2 + a only passes its number on to a + 2, which may take none.
    only_forwards = form.expr.reflected and all(trial.crash in refused for trial in trials)
    if isinstance(error := trials[0].error, ModuleNotFoundError):
        case.untried[op] = f"it needs {error.name}, which is not installed here"
    elif only_forwards or all(trial.declined for trial in trials):
        return
    elif form.optional and not any(trial.got for trial in trials):
        case.refusals.setdefault(op, trials[0])
    else:
        case.trials.setdefault(op, []).extend(trials)


def _blame_crash(case: Case, op: str, trial: Trial) -> None:
    """Where a form that was refused is needed after all, that one is at fault."""
    for other, refusal in case.refusals.items():
        if refusal.crash.split("\n")[-1] == trial.crash.split("\n")[-1]:
            case.found.setdefault((other, "raises"), refusal)
    case.found.setdefault((op, "raises"), trial)


def _kind(trial: Trial) -> str:
    if "out" in trial.wrong:
        return "value"
    unscaled = all(same(trial.got[name] * trial.scale, trial.right[name]) for name in trial.wrong)
    return "upstream" if unscaled else "derivative"


def try_backwards_share(case: Case) -> None:
    """What looks like a fault of the ops may lie with `backward`."""
    for (op, kind), trial in list(case.found.items()):
        push = case.dialect.roles.find(out := trial.nodes.get("out"), "push")
        if kind == "raises" and push and getattr(out, push) is None and "NoneType" in trial.crash:
            trial.why = "called"
        elif kind == "raises" and "out" in trial.got and _all_crash_alike(case, trial):
            return case.blame_backward("raises", trial)
        elif kind == "derivative" and trial.recursive and _all_look_seeded(case, trial):
            return case.blame_backward("seed", trial, "every node")
        elif kind == "derivative" and push and not case.uses[op] and _steps_are_right(case, trial):
            return case.blame_backward("order", trial, "not run")


def _all_crash_alike(case: Case, trial: Trial) -> bool:
    firsts = [trials[0] for op, trials in case.trials.items() if not case.uses[op]]
    crashes = [first.crash for first in firsts if "out" in first.got]
    return len(crashes) > 1 and {*crashes} == {trial.crash}


def _all_look_seeded(case: Case, trial: Trial) -> bool:
    """Whether each wrong leaf holds what a result would, 1 or 1 too much, and in a product too."""
    trials = [trial, *case.trials.get("*", ())[:1]]
    leaves = [(t.got[name], t.right[name]) for t in trials for name in t.wrong]
    seeded = all(same(got, 1) or same(got, right + 1) for got, right in leaves)
    return seeded and all(t.wrong for t in trials)


def _steps_are_right(case: Case, trial: Trial) -> bool:
    """Whether the op's backward step is right when we call it."""
    if trial.no_numbers:
        return False
    with suppress(ReadError):
        mirror = Mirror(**case.dialect.roles.names)
        mirror.as_written = True
        found = {v: g for v, g, _ in sweep(topological_order(mirror.graph(trial.nodes["out"])))}
        gradients = {name: found.get(mirror.image(trial.nodes[name]), 0.0) for name in trial.leaves}
        right = all(same(g, trial.right[name]) for name, g in gradients.items())
        return right and any(gradients.values())  # a step that was cleared away gives 0 too
    return False
