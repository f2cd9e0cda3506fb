"""The table of folders in docs/architecture.md is what the #include lines do."""

import re
from collections import defaultdict

import pytest


def folder_of(path):
    """Each chip's folder counts by itself."""
    parts = path.split("/")
    return "/".join(parts[:2]) if parts[0] == "target" and len(parts) > 2 else parts[0]


@pytest.fixture(scope="module")
def includes(root):
    """Of each folder of src/, the headers that its C files name."""
    found = defaultdict(set)
    for path in (root / "src").rglob("*.[ch]"):
        headers = re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE)
        found[folder_of(path.relative_to(root / "src").as_posix())].update(headers)
    return dict(found)


@pytest.fixture(scope="module")
def stated(root, includes):
    """Of each folder, in the table's order, the folders in its last column."""
    page = (root / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| `src/([\w/]+)` \|.*\|(.*)\|$", page, re.MULTILINE)
    return {folder: set(re.findall(r"`(\w+)`", uses)) & includes.keys() for folder, uses in rows}


def test_a_folder_uses_just_what_the_table_says(includes, stated):
    def reach(folder):
        return {folder}.union(*map(reach, stated[folder]))

    assert stated.keys() == includes.keys()
    for folder, headers in includes.items():
        used = set(map(folder_of, headers)) & includes.keys()
        assert used <= reach(folder) | {"base"}, folder
        assert stated[folder] <= used, folder


def test_a_folder_uses_only_earlier_ones(stated):
    order = list(stated)
    for position, folder in enumerate(order):
        assert stated[folder] <= set(order[:position]), folder


@pytest.mark.parametrize(
    "header, users", [("z3.h", {"smt"}), ("yaml.h", {"base"}), ("twill.h", {"commands", "api", "cli"})]
)
def test_who_may_include(includes, header, users):
    assert {folder for folder, headers in includes.items() if header in headers} == users


def test_only_the_list_of_chips_names_one(root):
    chips = [folder for folder in (root / "src/target").iterdir() if folder.is_dir()]
    names = re.compile("|".join(rf"\b{chip.name}[_/]|\b{chip.name.upper()}\b" for chip in chips))
    generic = [path for path in (root / "src").rglob("*.[ch]") if path.parent not in chips]
    assert [path.name for path in generic if names.search(path.read_text())] == ["chips.c"]
