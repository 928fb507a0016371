"""What passes between the command and a worker: the task, and the result as plain text."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    """What the teacher asked for."""

    name: str | None  # of the class
    file: str | None  # a pattern
    required: list[str]  # ops, "backward", "arrays" and "network"
    names: dict[str, str]  # the keywords of check_engine
    network: str | None = None  # a call that makes it
    inputs: int | None = None
    steps: str | None = None  # the path of a file of steps, which takes the place of all but `file`


class Task(NamedTuple):
    path: str  # of one student's work
    scratch: str  # the folder that is theirs
    patience: float  # how long a script may take to run whole. With 0, none is
    seconds: float
    job: Job

    @property
    def answer(self) -> Path:
        return Path(self.scratch, "answer")

    @property
    def answer_so_far(self) -> Path:
        return Path(self.scratch, "answer so far")


@dataclass
class Result:
    verdict: str  # "passed", "failed", "skipped", or "error" if it could not be checked
    summary: str
    report: str
    statuses: dict[str, str] = field(default_factory=dict)  # of each part: "ok" earns its points
    notes: list[str] = field(default_factory=list)  # on each choice among their files
    name: str = ""
    feedback: dict[str, str] = field(default_factory=dict)  # on each step

    @classmethod
    def not_checked(cls, problem: str) -> "Result":
        return cls("error", f"not checked: {' '.join(problem.split())}", f"Not checked: {problem}")

    def noting(self, *notes: str) -> "Result":
        return replace(self, notes=[*self.notes, *filter(None, notes)])

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)), "ascii")

    @classmethod
    def load(cls, path: Path) -> "Result":
        return cls(**json.loads(path.read_bytes()))
