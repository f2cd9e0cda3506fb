"""Options, errors, exit statuses and output files."""

import json
import os
import re
import resource
import signal
import subprocess

import pytest
import yaml

pytestmark = pytest.mark.sanitize

FIGURE1 = "examples/graphs/figure1.yaml"
OP = "ops: {a: {cycles: 1}}\n"
TWO = "ops: {a: {cycles: 1}, b: {cycles: 1}}\n"
VALID = {"ii": 2, "ops": {name: {"start": at, "group": 0} for name, at in zip("SPO", (0, 1, 3), strict=True)}}

BAD_GRAPHS = {
    "ops: {}": "1:6: error: a graph needs at least one op",
    "ops: {a: {}}": "1:7: error: op 'a' needs 'cycles'",
    "ops: {a: {cycels: 1}}": "1:11: error: unknown key 'cycels' in op 'a'; did you mean 'cycles'?",
    "ops: {a: {cycles: 1, cycles: 2}}": "1:22: error: key 'cycles' is repeated",
    "ops: {a: {cycles: -1}}": "1:19: error: 'cycles' must be from 0 to 16777216, not '-1'",
    "ops: {a: {cycles: 16777217}}": "must be from 0 to 16777216",
    "ops: {a: {cycles: 1.5}}": "'cycles' must be a whole number, not '1.5'",
    "ops: {a: {cycles: 1, unit: tcc}}": "1:28: error: the machine has no unit 'tcc'; did you mean 'tc'?",
    "ops: {a: {cycles: 1, unit: tc, uses: []}}": "has both 'unit' and 'uses'",
    "ops: {a: {cycles: 1, uses: [{unit: tc, count: 0}]}}": "'count' must be from 1",
    "ops: {a: {cycles: 1, memory: {tmem: 1}}}": "the machine has no memory 'tmem'",
    "ops: {a: {cycles: 1, ring: r}}": "there is no ring 'r'",
    "ops: {a: {cycles: 1, with: z}}": "there is no op 'z'",
    "ops: {a: {cycles: 1, group: 0, variable_latency: true}}": "runs on the loader, so it cannot be pinned",
    "machine: {}\nops: {a: {cycles: 1, group: 1}}": "2:29: error: 'group' must be from 0 to 0",
    OP + "machine: {groups: 0}": "'groups' must be from 1 to 16",
    OP + "machine: {groups: 17}": "'groups' must be from 1 to 16",
    OP + "machine: {units: {u: 0}}": "'u' in 'units' must be from 1",
    OP + "machine: {in_order: 2}": "'in_order' must be true or false",
    OP + "machine: nowhere": "2:10: error: machine 'nowhere' is not built in",
    OP + "rings: {r: {memory: smem}}": "ring 'r' needs 'slot'",
    OP + "edges: [{from: a}]": "an edge needs 'to'",
    OP + "edges: [{from: a, to: nobody}]": "2:23: error: there is no op 'nobody'",
    OP + "edges: [{from: a, to: a, distance: 17}]": "'distance' must be from 0 to 16",
    OP + "edges: [{from: a, to: a}]": "2:9: error: the edges a -> a form a cycle at distance 0",
    TWO + "edges:\n- {from: a, to: b}\n- {from: b, to: a}": "4:3: error: the edges ",
    OP + "edges: [&e {from: a, to: a, distance: 1}" + ", *e" * 4096 + "]": "at most 4096 edges",
    "ops:\n"
    + "".join(f"  v{i}: {{cycles: 1}}\n" for i in range(257)): "258:3: error: a graph may have at most",
}


@pytest.mark.parametrize("text", BAD_GRAPHS, ids=range(len(BAD_GRAPHS)))
def test_bad_graph(twillc, text):
    done = twillc("-", "--emit=json", stdin=text, status=2)
    first, _, caret = done.stderr.splitlines()
    assert first.startswith("<stdin>:") and BAD_GRAPHS[text] in first and caret.strip() == "^"
    assert not done.stdout


@pytest.mark.parametrize(
    "args, message",
    [
        ([], "no file was given"),
        (["missing.yaml"], "cannot read missing.yaml: No such file"),
        (["examples"], "cannot read examples: Is a directory"),
        (["/dev/zero"], "larger than the limit of 1048576 bytes"),
        ([FIGURE1, FIGURE1], "expected one file"),
        (["verify", FIGURE1], "verify takes a file and a schedule"),
        ([FIGURE1, "--max-stage-s=2"], "did you mean 'max-stages'?"),
        ([FIGURE1, "--max=2"], "must be written in full: --max-stages"),
        (["--bud", "2", FIGURE1], "must be written in full: --budget"),
        (["--vers"], "must be written in full: --version"),
        (["run", FIGURE1, "--emit=json"], "--emit needs -o"),
        ([FIGURE1, "-x"], "there is no option -x"),
        ([FIGURE1, "-o"], "a value must follow -o"),
        ([FIGURE1, "--no-checks=1"], "no value may follow"),
        ([FIGURE1, "--emit=pdf"], "--emit takes cuda, header, json"),
        ([FIGURE1, "--max-stages=33"], "from 1 to 32, not '33'"),
        ([FIGURE1, "--budget=1e6"], "--budget takes a whole number"),
        ([FIGURE1, "-D", "N"], "takes NAME=VALUE"),
        ([FIGURE1, "-D", "N=1"], "applies only to kernel files"),
        ([FIGURE1, "--seed=1"], "--seed applies only to 'twillc run'"),
        ([FIGURE1, "-o", "no/such/folder.json"], "cannot write no/such/folder.json"),
        ([FIGURE1, "--emit=json", "-o", "/dev/full"], "No space left"),
    ],
)
def test_bad_usage(twillc, args, message):
    assert message in twillc(*args, status=2).stderr


def test_help_and_version(twillc, root):
    assert twillc("--version").stdout.startswith("twillc ")
    manual = (root / "docs/command-line.md").read_text()
    helped, documented = (
        set(re.findall(r"--[a-z][a-z-]+", text)) for text in (twillc("--help").stdout, manual)
    )
    assert "--budget" in helped and helped == documented
    own = twillc("tune", "--help").stdout
    assert "--shard" in own and "--budget" in own and "--emit" not in own


def test_summary_has_four_lines(twillc):
    lines = twillc(FIGURE1, "--emit=json", "--name=other").stderr.splitlines()
    assert len(lines) == 4 and lines[0] == "other: ii 2 in 2 stages, optimal: it meets the bound from unit tc"
    assert lines[3] == "  found by Twill's search, and proved by the bound"


@pytest.mark.parametrize(
    "text, status, message",
    [
        (json.dumps(VALID), 0, ""),
        ("\ufeff" + json.dumps({**VALID, "ii": 2.0, "later": []}, indent=1).replace("\n", "\r\n"), 0, ""),
        (json.dumps({**VALID, "ii": 1}), 1, "capacity: unit tc"),
        (json.dumps({**VALID, "ops": {"S": VALID["ops"]["S"]}}), 1, "shape: op P has no start"),
        (json.dumps({**VALID, "ops": {**VALID["ops"], "Q": {}}}), 1, "shape: the graph has no op Q"),
        (json.dumps({**VALID, "ii": "two"}), 2, "<stdin>:1:8: error: a schedule needs an 'ii'"),
        (json.dumps({**VALID, "ii": 2**62}), 2, "up to 2^48"),
        (json.dumps(VALID).replace('"group": 0', '"group": -2'), 2, "op 'S' needs a 'group'"),
        ('{"ii": 2,\n "ii": 3}', 2, "<stdin>:2:5: error: invalid JSON"),
        ("", 2, "invalid JSON"),
    ],
)
def test_verify(twillc, text, status, message):
    assert message in twillc("verify", FIGURE1, "-", stdin=text, status=status).stderr


def test_machine_by_name_path_and_option(twillc, tmp_path):
    (tmp_path / "wide.yaml").write_text("units: {tc: 2}\ntarget: hopper\n")
    graph = tmp_path / "graph.yaml"
    graph.write_text("machine: wide.yaml\nops: {a: {cycles: 8, issue: 1, unit: tc}}")
    assert json.loads(twillc(graph, "--emit=json").stdout)["ii"] == 4
    assert json.loads(twillc(graph, "--emit=json", "--machine=h100").stdout)["ii"] == 8
    assert yaml.safe_load(twillc(graph, "--emit=graph").stdout)["machine"] == {
        "groups": 1,
        "units": {"tc": 2},
    }


def test_names_stay_text(twillc):
    names = ["null", "no", "1", "a: b", 'q"\\', "x\n(assert false)", "é\u2028", "<<", "", "*a", "%s%n"]
    edges = [{"from": a, "to": b} for a, b in zip(names, names[1:], strict=False)]
    text = json.dumps(
        {"name": names[5], "machine": {}, "ops": {n: {"cycles": 1} for n in names}, "edges": edges}
    )
    written = twillc("-", "--emit=graph", stdin=text).stdout
    assert list(yaml.safe_load(written)["ops"]) == names
    assert list(json.loads(twillc("-", "--emit=json", stdin=written).stdout)["ops"]) == names
    assert "\n(assert false)" not in twillc("-", "--emit=smt2", stdin=text).stdout


def test_output_keeps_links_and_permissions(twillc, tmp_path):
    target, link = tmp_path / "target", tmp_path / "link.json"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to("target")
    twillc(FIGURE1, "-o", link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o640
    assert target.read_text() == twillc(FIGURE1, "--emit=json", "-o", "/dev/stdout").stdout


def test_failure_leaves_the_old_output(twillc, build, root, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))

    output = tmp_path / "out.yaml"
    output.write_text(OP)
    twillc(FIGURE1, "--emit=json", "--ii=1", "-o", output, status=1)
    assert "would replace the input" in twillc(output, "-o", output, status=2).stderr
    command = [build / "twillc", root / FIGURE1, "-o", output]
    assert subprocess.run(command, preexec_fn=limit_file_size, capture_output=True).returncode == 2
    assert output.read_text() == OP and os.listdir(tmp_path) == ["out.yaml"]
