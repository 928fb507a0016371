"""A job's tapes: one for each shape of row, all with the weights in the same order."""

from collections.abc import Iterator
from functools import partial

from ..engine import Value
from ..support.errors import RecordError, naming
from ..support.progress import alive, counted
from ..tape.backends import make_replay
from ..tape.program import Program
from ..tape.replay import Replay, seconds
from ..tape.trace import trace
from .examples import Shape
from .job import Job

MOST_SHAPES, MOST_OPERANDS = 64, 10_000_000  # in all the tapes of rows that differ in length
_WAY_OUT = "Cut or pad the rows to fewer lengths."


class Recordings:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.programs: dict[Shape, Program] = {}
        self.replays: dict[Shape, Replay] = {}
        self._leaves: dict[Shape, list[Value]] = {}
        self.keep_values = False
        places = dict(_first_rows(job))
        if len(places) > MOST_SHAPES:
            raise RecordError(
                f"the rows come in {len(places)} lengths, and at most {MOST_SHAPES} are recorded. "
                + _WAY_OUT
            )
        params, n_trained, spent, first = job.parameters(), len(job.optimizer.params), 0, None
        for done, shape in enumerate(counted(sorted(places), "recording")):
            with naming(places[shape]):
                fn, n_columns = partial(job.recordable, shape), job.n_columns(shape)
                graph = trace(fn, params, n_columns, job.state, trusted=done > 0)
            size = sum(len(operands) for _, operands in graph.nodes.values())
            # The longer rows that are still to come will take at least as much as this one.
            if len(places) > 1 and spent + size * (len(places) - done) > MOST_OPERANDS:
                raise RecordError(
                    f"the tapes for {len(places)} lengths of row would hold over "
                    f"{MOST_OPERANDS:,} operands. {_WAY_OUT}"
                )
            self.programs[shape] = Program(graph, n_trained, like=first)
            self.keep_values |= graph.keeps_values
            self._leaves[shape] = list(graph.leaves.values())
            spent, first = spent + size, first or self.programs[shape]

    def seconds(self, backend: str, batch_size: int) -> float:
        """About how long an epoch takes."""
        data, total = self.job.data, 0.0
        for shape, table in zip(data.shapes, data.tables):
            n_batches = min(len(table), -(-len(data) // batch_size))
            total += seconds(backend, self.programs[shape], n_batches, len(table))
        return total

    def start(self, backend: str) -> Replay:
        """Make the replays, and return the one whose `weights` count for all."""
        for shape, program in self.programs.items():
            alive()
            self.replays[shape] = make_replay(backend, program, 1 / len(self.programs))
        return self.replays[self.job.data.shapes[0]]

    def read(self) -> None:
        for shape, replay in self.replays.items():
            replay.read(self._leaves[shape])


def _first_rows(job: Job) -> Iterator[tuple[Shape, str]]:
    for data, name in ((job.held_out, "the validation data: row"), (job.data, "row")):
        if data:
            yield from ((s, f"{name} {rows[0]}") for s, rows in zip(data.shapes, data.numbers))
