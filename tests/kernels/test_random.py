"""Random kernel files, emulated and compared with their sequential meaning. random_kernel.py runs more."""

import re

import pytest
from random_kernel import (
    CROSSING_ROWS,
    LONG_ROWS,
    SHARED_OPERANDS,
    WHOLE_LANGUAGE,
    campaign,
    outcome,
    random_kernel,
)

FORMS = [
    *(
        rf"\b{name}\("
        for name in [
            "mma",
            "hcat",
            "vcat",
            "rowmax",
            "rowmin",
            "rowsum",
            "colsum",
            "where",
            "store",
            "add_to",
        ]
    ),
    *(rf"type: {kind}\b" for kind in ["f16", "bf16", "f32", "e4m3", "e5m2", "i32", "i8", "u4"]),
    r"prev\(x\d+, [23]\)",
    r"mma\(x\d+\.T",
    r"mma\(b?f16\(",
    r"\[\d+:\d+, \d+:\d+\]",
    r"T\d+\[[^]]*:",
    r"\n  loop:",
    r"TRIPS: 0",
    r"40503 \* 40503",
    r"T\d+\[[^]]*HUGE",
]


LATER_FORMS = [
    *(
        rf"\b{name}\("
        for name in [
            "rowcumsum",
            "colcumsum",
            "rowtopk",
            "rowargtopk",
            "colmax",
            "inv_tril",
            "rand",
            "interleave",
        ]
    ),
    *(rf"\b{name}\(" for name in ["sin", "floor", "log1p", "e2m1", "e8m0", "tf32", "scaled"]),
    *(rf"type: {kind}\b" for kind in ["i64", "u8", "bool", "e2m1", "e8m0"]),
    r"load\(T\d+\[\(.*% 320",
    r"add_to\(T\d+\[\(.*% 320",
    r"store\((T\d+)\[.*load\(\1\[",
    r"mma\(.*\) / 4096",
    r"::2\]",
    r"interleave\(.*\[:, 1::2\] \* ",
    r"\n  - index",
    r"\ngrid:\n.*\nafter:",
]


@pytest.mark.parametrize("first, forms", [(0, FORMS), (WHOLE_LANGUAGE, LATER_FORMS)])
def test_the_generator_repeats_and_covers_the_language(first, forms):
    text = "".join(map(random_kernel, range(first, first + 200)))
    assert text == "".join(map(random_kernel, range(first, first + 200)))
    assert [form for form in forms if not re.search(form, text)] == []


@pytest.mark.parametrize("seed", [0, 1, 2, WHOLE_LANGUAGE, WHOLE_LANGUAGE + 1, LONG_ROWS, CROSSING_ROWS])
def test_a_random_kernel_is_right(build, seed, machine):
    assert outcome(build / "twillc", seed, machine) == ("right", "")


def test_a_group_that_only_rescales_an_accumulator_finds_its_slot(build):
    assert campaign(build / "twillc", [98], "b200")


@pytest.mark.parametrize("seed", [2000151, 2000175], ids=["an_implied_wait", "a_relay_before_the_loop"])
def test_a_pair_with(build, seed):
    assert campaign(build / "twillc", [seed], "b200", pick="mma.blocks=2")


@pytest.mark.slow
@pytest.mark.parametrize("first", [3, 53, WHOLE_LANGUAGE + 2, LONG_ROWS + 2])
def test_fifty_more(build, machine, first):
    assert campaign(build / "twillc", range(first, first + 50), machine)


@pytest.mark.slow
def test_long_rows_with_work_across_them(build, machine):
    assert campaign(build / "twillc", range(CROSSING_ROWS + 1, CROSSING_ROWS + 21), machine)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "pick"),
    [(0, "row.threads=1"), (WHOLE_LANGUAGE, "row.threads=1"), (SHARED_OPERANDS, "mma.blocks=2")],
)
def test_those_that_have_an_option_on_blackwell(build, first, pick):
    assert campaign(build / "twillc", range(first, first + 120), "b200", pick=pick)


@pytest.mark.slow
@pytest.mark.parametrize(("first", "count"), [(WHOLE_LANGUAGE, 150), (LONG_ROWS + 100, 40)])
def test_those_that_can_be_split(build, machine, first, count):
    assert campaign(build / "twillc", range(first, first + count), machine, split=True)
