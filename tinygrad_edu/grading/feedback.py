"""The one kind of report on a student's code. It explains a bug, and never gives the fix."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ..check.slip import Slip, wrapped
from ..foreign.errors import describe
from ..support.text import Printed, count, html_lines, listing

_NO_BUGS = "missing", "unchecked"  # these fail a check, but accuse no line of the student's


def unchecked(why: str, explanation: str = "", code: str = "") -> Slip:
    """The slip of a report in which something could not be judged. `why` is a clause."""
    sentence = f"{why[:1].upper()}{why[1:].rstrip('.')}"
    return Slip("unchecked", sentence + "." * (sentence[-1:] != "?"), "", explanation, code)


def missing(what: str) -> Slip:
    return Slip("missing", f"Still to be written: {what}", op=what, cause="missing")


def as_one(slips: Sequence[Slip]) -> Slip:
    """Slips that have one cause, told as the first of them, with all their ops."""
    first, ops = slips[0], listing((slip.op for slip in slips), 30)
    return replace(first, op=ops, headline=first.headline.replace(f" {first.op}", f" {ops}", 1))


@dataclass(repr=False)
class Report(Printed):
    """A check may fill one in as it goes. Until something is `tried`, it is no pass."""

    subject: str  # what was checked, such as the name of a class
    found: list[Slip] = field(default_factory=list)  # the root cause first
    notes: list[str] = field(default_factory=list)  # sentences on what may be meant
    tried: list[str] = field(default_factory=list)  # short phrases
    untried: list[str] = field(default_factory=list)

    @property
    def slips(self) -> list[Slip]:
        return self.found if self.found or self.tried else [unchecked("nothing could be tried")]

    @property
    def ok(self) -> bool:
        return not self.slips

    def __bool__(self) -> bool:
        return self.ok

    @property
    def is_checked(self) -> bool:
        return self.ok or any(slip.kind != "unchecked" for slip in self.slips)

    @contextmanager
    def being_filled(self) -> Iterator[None]:
        """Trouble in our own reading is "not checked", and never the student's bug."""
        try:
            yield
        except Exception as trouble:
            why = " ".join(describe(trouble).removeprefix("ReadError: ").split())
            self.found.append(unchecked(f"it could not be examined: {why}"))

    def summary(self) -> str:
        """One line, for a table of marks."""
        if not self.is_checked:
            return f"not checked: {self.slips[0].headline}"
        bugs = (f"{slip.kind} in {slip.op}" if slip.op else slip.kind for slip in self._told())
        return "; ".join(bugs) or "no bug found"

    def _told(self) -> list[Slip]:
        groups: dict[object, list[Slip]] = {}
        for k, slip in enumerate(self.slips):
            groups.setdefault(slip.cause or k, []).append(slip)
        return [as_one(slips) if slips[1:] else slips[0] for slips in groups.values()]

    def _verdict(self) -> str:
        if bugs := sum(slip.kind not in _NO_BUGS for slip in self._told()):
            advice = " Fix the first one first." if bugs > 1 else ""
            return f"{self.subject}: {count(bugs, 'bug')} found.{advice}"
        if not self.is_checked:
            return f"{self.subject}: not checked."
        words = "no bug found" if self.ok else "no bug so far, but it is not complete"
        return f"{self.subject}: {words}."

    def _tried_lines(self) -> list[str]:
        return [f"tried: {'; '.join(self.tried)}"] if self.tried else []

    def _last_lines(self) -> list[str]:
        untried = [f"not tried: {'; '.join(self.untried)}"] if self.untried else []
        return [*self._tried_lines(), *untried, *(f"note: {note}" for note in self.notes)]

    def _text(self) -> str:
        last = "\n".join(wrapped(line, indent="  ") for line in self._last_lines())
        return "\n\n".join(filter(None, [self._verdict(), *map(Slip._text, self._told()), last]))

    def _repr_html_(self) -> str:
        slips = "".join(slip._repr_html_() for slip in self._told())
        return f"{html_lines([self._verdict()])}{slips}{html_lines(self._last_lines())}"
