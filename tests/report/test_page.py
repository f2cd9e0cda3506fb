"""docs/research.md and docs/paper.md say what their commands do."""

import re
import shlex
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def page(root):
    return (root / "docs/research.md").read_text()


def test_its_table_is_what_compare_prints(twillc, page):
    command, shown = re.search(r"^\$ twillc (compare .*?)\n(.*?)```", page, re.DOTALL | re.MULTILINE).groups()
    untimed = [
        re.sub(r"\d+\.\d+$", "", text, flags=re.MULTILINE)
        for text in (shown, twillc(*command.split()).stdout)
    ]
    assert untimed[0] == untimed[1]


def test_its_commands_run(twillc, page, root, tmp_path, mock_gpu):
    for folder in "examples", "tests":
        (tmp_path / folder).symlink_to(root / folder)
    printed = "".join(
        twillc(
            *shlex.split(command, comments=True), cwd=tmp_path, env=mock_gpu | {"MOCK_CUDA_NO_DEVICE": "1"}
        ).stdout
        for command in re.findall(r"^twillc (.*)$", page, re.MULTILINE)
    )
    assert (
        "joint #3" in printed and re.search(r"^mine.json +4 ", printed, re.MULTILINE) and "mulf.20" in printed
    )
    openings = {
        "table.tex": "\\begin{tabular}",
        "attention.svg": "<svg",
        "attention.dot": "digraph",
        "attention.trace": '{"traceEvents"',
    }
    assert all((tmp_path / name).read_text().startswith(opening) for name, opening in openings.items())


@pytest.mark.ci
def test_the_verdicts_on_the_paper_hold(root):
    page = (root / "docs/paper.md").read_text()

    def verdicts(text):
        return re.findall(r"\| ([^|]+) \| (yes|\*\*no\*\*) \|", text)

    done = subprocess.run([sys.executable, root / "bench/paper.py"], capture_output=True, text=True)
    assert verdicts(done.stdout) == verdicts(page) != [], (
        f"run bench/paper.py --update, and reread the page\n{done.stderr}"
    )
    assert "| Figure 1 | yes | 3 and 2 |" in done.stdout
