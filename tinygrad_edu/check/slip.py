"""One mistake that a check has found, in code or in gradients that were worked out by hand."""

import html
import textwrap
from contextlib import suppress
from dataclasses import dataclass, field

from ..support.text import Printed, html_lines, picture_of


@dataclass(frozen=True, repr=False)
class Slip(Printed):
    kind: str
    headline: str  # one sentence: what is wrong, and where
    evidence: str = ""  # what was seen, a line for each fact
    explanation: str = ""  # the idea behind it, as one paragraph
    code: str = ""  # lines that show the evidence, when pasted after the student's own
    op: str = ""  # the op or the part that is at fault, if there is one
    picture: object = field(default=None, compare=False)  # anything that `picture_of` draws
    cause: object = field(default=None, compare=False)  # slips that share one are told once

    def _text(self) -> str:
        words = "\n".join(filter(None, [self.evidence, wrapped(self.explanation)]))
        parts = wrapped(self.headline), textwrap.indent(self.code, "    "), words
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{html.escape(self.headline)}</b></p>"]
        if self.code:
            parts.append(f"<pre>{html.escape(self.code)}</pre>")
        parts.append(html_lines(filter(None, [*self.evidence.splitlines(), self.explanation])))
        if self.picture:
            with suppress(OSError):  # without Graphviz, the words will do
                parts.append(picture_of(self.picture)._as_img())
        return "".join(parts)


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 80, subsequent_indent=indent, break_on_hyphens=False)
