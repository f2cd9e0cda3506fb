"""--dump: every pass's result for one small kernel, which the architecture page quotes."""

import pytest

KERNEL = "tests/ir/small.yaml"


@pytest.fixture(scope="module")
def passes(twillc):
    return [line.split()[0] for line in twillc("--dump=list").stdout.splitlines()]


def test_every_pass(twillc, golden, passes, machine):
    dumps = {name: twillc(KERNEL, f"--dump={name}", f"--machine={machine}").stdout for name in passes}
    assert len(dumps) == len(passes) and all(dumps.values())
    golden(f"dumps.{machine}.txt", "".join(f"==== {name}\n{text}" for name, text in dumps.items()))


def test_the_last_pass_of_the_lowering_gives_the_graph(twillc, machine):
    source = ["examples/attention.yaml", f"--machine={machine}"]
    assert twillc(*source, "--dump=graph").stdout == twillc(*source, "--emit=graph").stdout


def test_a_graph_has_only_the_passes_of_the_plan(twillc):
    graph = "examples/graphs/figure1.yaml"
    assert "steady state" in twillc(graph, "--dump=peel").stdout
    assert "its first pass is 'roles'" in twillc(graph, "--dump=parse", status=2).stderr


@pytest.mark.parametrize(
    "options, message",
    [
        (["--dump=taks"], "did you mean 'tasks'"),
        (["--dump=tasks", "--emit=json"], "give one"),
        (["--dump="], "needs a value"),
    ],
)
def test_misuse(twillc, options, message):
    assert message in twillc(KERNEL, *options, status=2).stderr


def test_a_dump_goes_to_the_output_file(twillc, tmp_path):
    assert twillc(KERNEL, "--dump=parse", "-o", tmp_path / "ir.txt").stdout == ""
    assert (tmp_path / "ir.txt").read_text() == twillc(KERNEL, "--dump=parse").stdout
