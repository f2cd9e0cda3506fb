"""Seeded random programs agree with their steps run in order, on 1 to 8 SMs."""

import json
import random
from pathlib import Path

import pytest

KERNELS = Path(__file__).with_name("kernels")


class Writer:
    """A scratch tensor is read only once a step has written all of it."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.defined, self.undefined = ["A", "B", "STACK[0]"], ["S", "T"]

    def step(self, in_loop):
        rng = self.rng
        stacked = ["STACK[l]", "STACK[l + 1]"] if in_loop else []
        source = rng.choice(self.defined + stacked)
        kind = rng.choice(["shift", "shift", "update", "gather", "fold", "prefix", "product", "zero"])
        targets = self.defined + stacked + self.undefined * (kind not in ("update", "fold")) * 2
        target = rng.choice([t for t in targets if t != source and {t, source} != {"STACK[0]", "STACK[l]"}])
        if target in self.undefined:
            self.undefined.remove(target)
            self.defined.append(target)
        if kind == "zero":
            return {"zero": target}
        own = {
            "shift": {"DOWN": f"{rng.randrange(40)} + {'9 * l' if in_loop else 0}"},
            "gather": {"ROW": "ROW"},
            "product": {"W": "W[l]" if in_loop else "W[0]"},
        }
        tile = {"BM": rng.choice([8, 24, 64]), "BN": rng.choice([16, 32, 64])}
        return {
            "kernel": str(KERNELS / f"{kind}.yaml"),
            "with": {"X": source, "Y": target, **tile, **own.get(kind, {})},
        }

    def program(self):
        rng, steps = self.rng, []
        for _ in range(rng.randint(1, 3)):
            in_loop = rng.random() < 0.5
            inner = [self.step(in_loop) for _ in range(rng.randint(1, 2))]
            steps += [{"index": "l", "to": "L", "steps": inner}] if in_loop else inner
        steps.append({"kernel": str(KERNELS / "update.yaml"), "with": {"X": self.defined[-1], "Y": "A"}})
        rows, plain = rng.randint(1, 150), {"type": "f32", "shape": ["R", "C"]}
        tensors = {
            "ROW": {"type": "i32", "shape": ["R"], "example": [rng.randrange(rows) for _ in range(rows)]},
            "W": {"type": "f16", "shape": ["L", "C", "C"]},
            "STACK": {"type": "f32", "shape": ["L + 1", "R", "C"]},
            **dict.fromkeys("AB", plain),
            **dict.fromkeys("ST", plain | {"scratch": True}),
        }
        sizes = {"R": rows, "C": rng.choice([8, 40, 64, 96, 96, 37]), "L": rng.randint(1, 3)}
        return {"name": "random", "sizes": sizes, "tensors": tensors, "steps": steps}


def check(twillc, seed):
    machine, launches = ["h100", "b200"][seed // 8 % 2], "each" if seed % 10 == 9 else "one"
    options = [f"--machine={machine}", f"--launches={launches}", f"--sms={seed % 8 + 1}", f"--seed={seed}"]
    twillc(
        "run", "-", *options, "--draws=normal", "--device=emulator", stdin=json.dumps(Writer(seed).program())
    )


@pytest.mark.parametrize("seed", range(8, 11))
def test_a_random_program(twillc, seed):
    check(twillc, seed)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(16, 516, 20))
def test_many_random_programs(twillc, first):
    for seed in range(first, first + 20):
        check(twillc, seed)
