"""The README and docs/ name only what exists, and their commands do what they show."""

import glob
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:build/)?twillc (.*)", re.MULTILINE)
OWN_TESTS = {"tutorial.md", "research.md"}  # see cli/test_tutorial.py and report/test_page.py


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each that stays in the project."""
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / file).resolve() if file else page, anchor


def blocks(pattern):
    """The page and the text of each fenced block that has the pattern."""
    return [
        (page, text)
        for page in PAGES
        for _, text in FENCE.findall(page.read_text())
        if re.search(pattern, text) and (page.name not in OWN_TESTS or text.startswith("$ twillc explain"))
    ]


def cases(found):
    """Whatever compiles with NVRTC or searches is slow."""
    return [
        pytest.param(
            text,
            id=page.stem,
            marks=[pytest.mark.slow] * bool(re.search(r"twillc (run|tune|calibrate)", text)),
        )
        for page, text in found
    ]


@each_page
def test_links_resolve(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name}#{anchor}"


def test_the_readme_links_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


@each_page
def test_named_files_exist(page):
    folders = "bench|docs|examples|include|machines|python|schemas|src|tests|tools"
    paths = set(re.findall(rf"(?<![\w/.-])(?:{folders})/[\w/.*-]*[\w/*]", page.read_text()))
    assert not [path for path in paths if not glob.glob(path, root_dir=ROOT)]


@pytest.fixture
def as_reader(twillc, tmp_path):
    """Runs a line of the manual with no GPU, in a folder that has the files which the pages speak of."""
    for folder in "examples", "tests":
        (tmp_path / folder).symlink_to(ROOT / folder)
    np.save(tmp_path / "a.npy", np.ones((100, 300)))
    np.save(tmp_path / "b.npy", np.ones((70, 300)))
    np.save(tmp_path / "ab.npy", np.full((100, 70), 300))

    def run(line):
        words = shlex.split(line.partition(" | ")[0], comments=True)
        if "--source=edited.cu" in words:
            twillc(words[1], "-o", "edited.cu", cwd=tmp_path)
        if words[0] == "calibrate":
            words.append("--device=emulator")
        status = 3 if words[0] == "bench" else 0
        done = twillc(*words, status=status, cwd=tmp_path, env={"CUDA_VISIBLE_DEVICES": ""})
        return done.stdout if "--dump" in line else done.stderr + done.stdout

    return run


@pytest.mark.parametrize("text", cases(found for found in blocks(COMMAND) if "sbatch" not in found[1]))
def test_commands_run(as_reader, text):
    for line in COMMAND.findall(text):
        as_reader(line)


@pytest.mark.parametrize("text", cases(blocks(r"\A\$ twillc ")))
def test_transcripts_are_what_is_printed(as_reader, text):
    command, *shown = text.splitlines()
    pattern = "".join("(.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown)
    printed = as_reader(command.removeprefix("$ twillc "))
    assert re.fullmatch(pattern, printed), printed


@pytest.mark.parametrize(
    "page, language, file",
    [
        ("README.md", "yaml", "examples/attention.yaml"),
        ("docs/kernel-format.md", "yaml", "examples/gemm.yaml"),
        ("docs/programs.md", "yaml", "examples/programs/mlp_stack.yaml"),
        ("README.md", "python", "examples/python/functions.py"),
        ("docs/graph-format.md", "yaml", "examples/graphs/figure1.yaml"),
        ("docs/architecture.md", "yaml", "tests/ir/small.yaml"),
        ("docs/architecture.md", "c", "src/ir/functions.def"),
        ("docs/library.md", "c", "examples/library/schedule.c"),
        ("docs/work-tiles.md", "cuda", "examples/policies/short_tail.cu"),
    ],
)
def test_excerpts_are_from_their_files(page, language, file):
    def lines(text):
        return [re.sub(r"(#|//) .*", "", line).split() for line in text.splitlines()]

    excerpt = next(text for kind, text in FENCE.findall((ROOT / page).read_text()) if kind == language)
    whole = iter(lines((ROOT / file).read_text()))
    assert [line for line in lines(excerpt) if line not in whole] == []
