"""`backward` on a lone leaf, and each op on leaves: here nothing else can be at fault."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...autodiff.gradients import sweep
from ...autodiff.mirror import Mirror
from ...engine import topological_order
from .ops import OPS, Form
from .trial import Engine, Trial, same


class Case:
    """What is known of an engine so far."""

    def __init__(self, engine: Engine, node: Any) -> None:
        self.engine = engine
        self.found: dict[tuple[str, str], Trial] = {}  # by op and kind, the smallest that shows it
        self.trials: dict[str, list[Trial]] = {}  # of each op alone
        self.refusals: dict[str, Trial] = {}  # the crash of a form that an op need not take
        self.lacks: dict[str, list[str]] = {op: [] for op in OPS}
        self.forms = {op: [f for f in OPS[op] if hasattr(node, f.method)] for op in OPS}
        self.codes = {op: {engine.code_of(node, f.method) for f in OPS[op]} for op in OPS}
        self.uses: dict[str, set[str]] = {}  # the ops that an op is built from

    def try_form(self, form: Form, point: tuple[float, ...]) -> Trial:
        return self.engine.run(dict(zip("ab", point)), f"out = {form.code}")

    def sound(self, *kinds: str) -> list[str]:
        """The ops that are built from no other, and have none of these bugs."""
        bugs = {op for op, kind in self.found if kind in ("raises", "value", "derivative", *kinds)}
        return [op for op in self.trials if not self.uses[op] and op not in bugs]

    def firsts(self, op: str) -> Iterator[tuple[str, Trial]]:
        """Each form of the op that runs, at its first point."""
        forms: dict[str, Trial] = {}
        for trial in self.trials[op]:
            if not trial.error:
                forms.setdefault(trial.lines[0].removeprefix("out = "), trial)
        return iter(forms.items())

    def blame(self, op: str, kind: str, trial: Trial, why: str = "") -> None:
        """`why` is a key of the report's reasons, where the evidence singles one out."""
        trial.why = why
        self.found.setdefault((op, kind), trial)

    def blame_backward(self, kind: str, trial: Trial, why: str = "") -> None:
        """For a bug through which no gradient can be judged."""
        self.found = {key: t for key, t in self.found.items() if key[1] != "derivative"}
        self.blame("backward", kind, trial, why)
        self.engine.backward = ""


def try_backward(case: Case) -> None:
    """Whether a fault on a lone leaf matters shows on the smallest real graphs."""
    engine = case.engine
    leaf, fresh = engine.run({"a": 3.0}, "out = a"), engine.gradient(engine.new(3.0))
    if isinstance(leaf.error, NotImplementedError):
        engine.backward = ""
    if not engine.backward or not (leaf.error or leaf.wrong or fresh):
        return
    forms = (form for op in ("*", *OPS) for form in case.forms[op][:1])
    real = [t for form in forms if "out" in (t := case.try_form(form, form.points[0])).got]
    wrong = [t for t in real if t.wrong and "out" not in t.wrong] if real else [leaf]
    nothing = [t for t in wrong if not any(map(t.got.get, t.leaves))]
    if leaf.error:
        if all(trial.crash == leaf.crash for trial in real):
            case.blame_backward("raises", leaf)
    elif wrong and (fresh or leaf.got["a"]):
        case.blame_backward("seed", wrong[0], "fresh" if fresh else "other seed")
    elif nothing and not any(engine.gradient(trial.nodes["out"]) for trial in real):
        case.blame("backward", "seed", nothing[0])
        engine.before_backward = [f"out.{engine.grad} = 1.0  # since backward does not"]


def try_op(case: Case, op: str) -> None:
    for form in case.forms[op]:
        trials = [case.try_form(form, point) for point in form.points]
        if all(trial.declined for trial in trials):
            case.lacks[op].append(form.code)
        elif form.optional and not any(trial.got for trial in trials):
            case.lacks[op].append(form.code)
            case.refusals.setdefault(op, trials[0])
        else:
            case.trials.setdefault(op, []).extend(trials)
    if op in case.refusals and op not in case.trials:
        case.trials[op] = [case.refusals[op]]
    for trial in case.trials.get(op, ()):
        if trial.error:  # where a refused form is needed after all, that one is at fault
            for other, refusal in case.refusals.items():
                if refusal.crash.split("\n")[-1] == trial.crash.split("\n")[-1]:
                    case.found.setdefault((other, "raises"), refusal)
            case.found.setdefault((op, "raises"), trial)
        elif trial.wrong:
            case.found.setdefault((op, "value" if "out" in trial.wrong else "derivative"), trial)
    if (op, "value") in case.found:  # which brings wrong gradients with it
        case.found.pop((op, "derivative"), None)
    called = {code for trial in case.trials.get(op, ()) for code in trial.called}
    case.uses[op] = {other for other in OPS if (case.codes[other] - case.codes[op]) & called}


def try_closures(case: Case) -> None:
    """If an op's backward step is right when we call it, the fault lies with `backward`."""
    for (op, kind), trial in list(case.found.items()):
        push = case.engine.foreign.find(out := trial.nodes.get("out"), "push")
        if kind == "raises" and push and getattr(out, push) is None and "NoneType" in trial.crash:
            trial.why = "called"
        elif kind == "derivative" and push and not case.uses[op] and _steps_are_right(case, trial):
            case.blame_backward("order", trial, "not run")
            return


def _steps_are_right(case: Case, trial: Trial) -> bool:
    with suppress(TypeError):  # the parents cannot be found
        mirror = Mirror(**case.engine.names)
        found = {v: g for v, g, _ in sweep(topological_order(mirror.graph(trial.nodes["out"])))}
        gradients = {name: found.get(mirror.image(trial.nodes[name]), 0.0) for name in trial.leaves}
        return all(same(gradient, trial.right[name]) for name, gradient in gradients.items())
    return False
