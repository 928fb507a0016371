"""What gradcheck and compare return, and how it prints."""

from collections import Counter
from dataclasses import dataclass, field, fields

from ..support.symbols import notation, shown
from ..support.text import Printed, count, html_lines, html_table, listing, number, text_table
from .by_hand.marking import Marks

_MOST_ROWS = 60


@dataclass(frozen=True, repr=False)
class Row(Printed):
    """One parameter's gradient, by each method. A figure that is not available is None."""

    name: str
    status: str  # "ok", "wrong", "kink" or "unresolved"
    backprop: float
    closed_form: float | None = None
    numeric: float | None = None  # the mean of the two one-sided slopes,
    error: float | None = None  # and how far off that may be
    left: float | None = None
    right: float | None = None
    note: str = ""
    allowed: float = field(default=0.0, repr=False)  # the gap from `numeric` that an array may have

    def _text(self) -> str:
        shown = (f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if f.repr)
        return f"Row({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class GradientReport(Printed):
    rows: list[Row]
    mine: Marks | None = None  # the marks for the user's own gradients, if any were given
    _remarks: tuple[str, ...] = ()
    has_engine: bool = True  # False for a NumPy function: `backprop` is then the user's own
    _notation: str = field(default_factory=notation)  # that of the sentences in `mine`

    @property
    def ok(self) -> bool:
        """Whether a gradient of the engine's was confirmed, and none is wrong."""
        statuses = {row.status for row in self.rows}
        return "ok" in statuses and "wrong" not in statuses

    def __bool__(self) -> bool:
        """Whether all is right that was asked, your own answers too."""
        return self.ok and (self.mine is None or self.mine.ok)

    @property
    def max_error(self) -> float:
        """The largest gap from backpropagation in a row that resolved, relative above size 1."""
        gaps = [
            abs(row.backprop - other) / max(1, abs(other))
            for row in self.rows
            for other in (row.closed_form, row.numeric)
            if other is not None and row.status in ("ok", "wrong")
        ]
        return max((gap if gap >= 0 else float("inf") for gap in gaps), default=0.0)

    def _table(self) -> list[list[str]]:
        answers = self.mine.answers if self.mine is not None else {}
        rows = self.rows
        if len(rows) > _MOST_ROWS:  # keep those that need attention
            rank = {"wrong": 0, "kink": 2, "unresolved": 3, "ok": 4}
            wrong = {name for name, (_, right) in answers.items() if not right}
            rows = sorted(rows, key=lambda r: 1 if r.name in wrong else rank[r.status])[:20]
        status = "engine" if self.mine is not None and self.has_engine else "status"
        columns = {
            "parameter": [shown(row.name, self._notation) for row in rows],
            "backprop": [_cell(row.backprop) for row in rows if self.has_engine],
            "closed form": [_cell(row.closed_form) for row in rows],
            "differences": [_cell(None if r.status == "kink" else r.numeric) for r in rows],
            "yours": [_answer(answers.get(row.name)) for row in rows],
            status: [f"{row.status}: {row.note}" if row.note else row.status for row in rows],
        }
        kept = [[title, *cells] for title, cells in columns.items() if any(cells)]
        return [list(line) for line in zip(*kept)]

    def _summary(self) -> list[str]:
        tally = Counter(row.status for row in self.rows)
        counts = ", ".join(
            f"{tally[s]:,} {s}" for s in ("ok", "wrong", "kink", "unresolved") if tally[s]
        )
        if not self.has_engine:
            verdict = "The right answers come from finite differences."
        elif tally["wrong"]:
            wrong = listing(shown(r.name, self._notation) for r in self.rows if r.status == "wrong")
            verdict = f"The gradients disagree for {wrong}."
        elif tally["ok"] and self.mine is not None:
            verdict = (
                "That is the engine's own check, of the answers that yours are marked against."
            )
        elif tally["ok"]:
            verdict = f"The gradients agree; the largest gap is {number(self.max_error, 1)}."
        else:
            verdict = "No gradient could be confirmed or refuted at this point."
        lines = [f"{count(len(self.rows), 'parameter')}: {counts}. {verdict}", *self._remarks]
        if len(self.rows) > _MOST_ROWS:
            lines.append("The table shows 20 rows, the doubtful ones first; .rows has them all.")
        return lines

    def _lead(self) -> list[str]:
        return [] if self.mine is None else [*self.mine._lines(), ""]

    def _text(self) -> str:
        return "\n".join([*self._lead(), text_table(self._table()), *self._summary()])

    def _repr_html_(self) -> str:
        return html_lines(self._lead()) + html_table(self._table()) + html_lines(self._summary())


def _cell(value: float | None) -> str:
    return "" if value is None else number(value, 6)


def _answer(answer: tuple[float, bool] | None) -> str:
    return f"{number(answer[0], 6)} {'right' if answer[1] else 'WRONG'}" if answer else ""
