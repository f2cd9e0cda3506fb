"""Schedules, for those who study them."""

import threading
from dataclasses import dataclass
from typing import Literal

from ._context import Context, InputError, Source
from ._library import LOADER, library, load_compilers


@dataclass(frozen=True)
class Placement:
    """When and where an op runs."""

    start: int
    stage: int
    group: int | Literal["loader"]


class Schedule:
    """A trip starts every `ii` cycles. No schedule beats `bound`, and `optimal` says that none beats this."""

    def __init__(self, context: Context) -> None:
        self._context, self._lock = context, threading.Lock()
        self._summary: str = library.twill_summary(context.handle).decode().rstrip()
        if not library.twill_schedule(context.handle):
            raise InputError("a program has a schedule for each kernel; choose one with step=N")
        found = library.twill_schedule(context.handle)[0]
        self.name: str = found.name.decode()
        self.ii: int = found.ii
        self.bound: int = found.bound
        self.optimal: bool = found.optimal
        self.stages: int = found.stages
        self.ops: dict[str, Placement] = {
            op.name.decode(): Placement(op.start, op.stage, "loader" if op.group == LOADER else op.group)
            for op in found.ops[: found.op_count]
        }

    def emit(self, kind: str) -> str:
        """Any text that `twillc --emit` gives, such as "json", "svg" or "cuda", with no new solve."""
        if kind == "cubin":
            raise InputError("a cubin is not text; twill.compile(...).cubin has it")
        with self._lock:
            if kind == "ptx":
                load_compilers()
            self._context.call(library.twill_emit, kind.encode())
            return self._context.output().decode()

    def __repr__(self) -> str:
        return self._summary

    def _repr_svg_(self) -> str:
        return self.emit("svg")


def schedule(graph: Source, /, **options: object) -> Schedule:
    """Solves a graph or a kernel. The options are twillc's, as in `max_stages=2` or `define={"BN": 64}`."""
    context = Context(options)
    context.wait_for(library.twill_solve, context.use(graph))
    return Schedule(context)
