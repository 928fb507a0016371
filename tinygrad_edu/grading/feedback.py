"""The one kind of report on a student's code. It explains a bug, and never gives the mend."""

import html
import textwrap
from contextlib import suppress
from dataclasses import dataclass, field

from ..support.text import Printed, count, html_lines, picture_of

_NO_BUGS = "missing", "unchecked"  # these fail a check, but accuse no line of the student's


@dataclass(frozen=True, repr=False)
class Slip(Printed):
    kind: str
    headline: str  # one sentence: what is wrong, and where
    evidence: str = ""  # what was seen, a line for each fact
    explanation: str = ""  # the idea behind it, as one paragraph
    code: str = ""  # lines that show the evidence, when pasted after the student's own
    op: str = ""  # the op or the part that is at fault, if there is one
    _picture: object = field(default=None, compare=False)  # anything that `picture_of` draws

    def _text(self) -> str:
        words = "\n".join(filter(None, [self.evidence, _wrapped(self.explanation)]))
        parts = _wrapped(self.headline), textwrap.indent(self.code, "    "), words
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{html.escape(self.headline)}</b></p>"]
        if self.code:
            parts.append(f"<pre>{html.escape(self.code)}</pre>")
        parts.append(html_lines(filter(None, [*self.evidence.splitlines(), self.explanation])))
        if self._picture:
            with suppress(OSError):  # without Graphviz, the words will do
                parts.append(picture_of(self._picture)._as_img())
        return "".join(parts)


def unchecked(why: str, explanation: str = "") -> Slip:
    """The only slip of a report in which nothing could be judged. `why` is a clause."""
    sentence = f"{why[:1].upper()}{why[1:].rstrip('.')}"
    return Slip("unchecked", sentence + "." * (sentence[-1:] != "?"), "", explanation)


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
    def _checked(self) -> bool:
        return self.ok or any(slip.kind != "unchecked" for slip in self.slips)

    def _told(self) -> list[Slip]:
        """The slips as they are printed. A check may tell several as one."""
        return self.slips

    def _statuses(self) -> dict[str, str]:
        """The parts that earn marks of their own: "ok", "wrong", "missing" or "unchecked"."""
        return {}

    def _summary(self) -> str:
        """One line, for a table of marks."""
        if not self._checked:
            return f"not checked: {self.slips[0].headline}"
        bugs = (f"{slip.kind} in {slip.op}" if slip.op else slip.kind for slip in self._told())
        return "; ".join(bugs) or "no bug found"

    def _verdict(self) -> str:
        if bugs := sum(slip.kind not in _NO_BUGS for slip in self._told()):
            advice = " Mend the first one first." if bugs > 1 else ""
            return f"{self.subject}: {count(bugs, 'bug')} found.{advice}"
        if not self._checked:
            return f"{self.subject}: not checked."
        words = "no bug found" if self.ok else "no bug so far, but it is not complete"
        return f"{self.subject}: {words}."

    def _tried_lines(self) -> list[str]:
        return [f"tried: {'; '.join(self.tried)}"] if self.tried else []

    def _last_lines(self) -> list[str]:
        untried = [f"not tried: {'; '.join(self.untried)}"] if self.untried else []
        return [*self._tried_lines(), *untried, *(f"note: {note}" for note in self.notes)]

    def _text(self) -> str:
        last = "\n".join(_wrapped(line, indent="  ") for line in self._last_lines())
        return "\n\n".join(filter(None, [self._verdict(), *map(Slip._text, self._told()), last]))

    def _repr_html_(self) -> str:
        slips = "".join(slip._repr_html_() for slip in self._told())
        return f"{html_lines([self._verdict()])}{slips}{html_lines(self._last_lines())}"


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 80, subsequent_indent=indent, break_on_hyphens=False)
