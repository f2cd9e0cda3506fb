"""A kernel file at some sizes: what a benchmark predicts, replays or times."""

import json
import math
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from common import ROOT, TWILLC, defines, given_tables, predicted


@dataclass
class Work:
    file: str  # from the project's root
    sizes: str  # and params, as in "M=16 N=4096"
    options: str = ""  # twillc's others
    tables: Mapping[str, Any] = field(default_factory=dict)  # the contents of its integer tensors
    is_cached: bool = False  # its tensors stay in L2 from one launch to the next

    @property
    def path(self) -> Path:
        return ROOT / self.file

    @cached_property
    def kernel_file(self) -> dict[str, Any]:
        return dict(yaml.safe_load(self.path.read_text()))

    @property
    def title(self) -> str:
        """An example's name has its folder, since a workload may have the same stem."""
        return self.file.removeprefix("examples/").removeprefix("bench/workloads/").removesuffix(".yaml")

    @property
    def name(self) -> str:
        return f"{self.title} {self.sizes} {self.options}".strip()

    def words(self, folder: Path | str) -> list[str]:
        """All of twillc's options. The tables are saved in the folder."""
        return [*defines(self.sizes), *self.options.split(), *given_tables(folder, self.tables)]

    def predicted(self, machine: str) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            return predicted(self.path, f"--machine={machine}", *self.words(folder))

    def replayed_cycles(self, machine: str) -> int:
        """Of the first block; times the waves where a cluster joins the runs, as each then has a block."""
        with tempfile.TemporaryDirectory() as folder:
            options = [f"--machine={machine}", "--format=json", *self.words(folder)]
            done = subprocess.run([TWILLC, "replay", self.path, *options], capture_output=True, check=True)
        simulated = json.loads(done.stdout)["simulated"]
        if not simulated["finished"]:
            raise SystemExit(f"error: the replay of {self.name} did not finish")
        joins_in_cluster = b"--join=cluster" in done.stderr or "--join=cluster" in self.options
        return int(simulated["cycles"]) * (
            math.ceil(self.predicted(machine)["waves"]) if joins_in_cluster else 1
        )


def automatic(example: str, sizes: str, **tables: Any) -> Work:
    """An example with the params that --auto chooses."""
    return Work(f"examples/{example}.yaml", sizes, "--auto", tables)
