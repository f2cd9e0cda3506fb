import ctypes
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import yaml

FIGURE1 = "examples/graphs/figure1.yaml"


def test_a_path_a_text_and_a_dict_agree_with_twillc(twill, twillc, root):
    path = root / "examples/graphs/attention_hopper.yaml"
    expected = json.loads(twillc(path, "--emit=json").stdout)
    for source in (path, str(path), path.read_text(), yaml.safe_load(path.read_text())):
        found = twill.schedule(source)
        assert (found.ii, found.stages, found.bound) == (
            expected["ii"],
            expected["stages"],
            expected["bound"],
        )
        assert found.ops == {
            name: twill.Placement(op["start"], op["start"] // found.ii, op["group"])
            for name, op in expected["ops"].items()
        }
        assert json.loads(found.emit("json")) == expected


def test_options(twill, root):
    assert twill.schedule(root / FIGURE1, max_stages=1).ii == 3
    assert twill.schedule(root / FIGURE1, max_stages=None, no_transfers=False).optimal
    assert twill.schedule(root / FIGURE1, set={"machine.units.tc": 2}).ii == 1
    gemm = twill.schedule(root / "examples/gemm.yaml", define={"BN": 64}, dependent_launch=False)
    assert "// BN = 64" in gemm.emit("cuda") and repr(gemm).startswith("gemm: ii ")


def test_it_draws_itself(twill):
    names = ["<b>&", 'q"\\', "é\u2028\U0001f600", "null", "x\ny"]
    found = twill.schedule({"machine": {}, "ops": {name: {"cycles": 5} for name in names}})
    assert list(found.ops) == names
    picture = ElementTree.fromstring(found._repr_svg_())
    assert picture.tag.endswith("svg") and "<b>&" in "".join(picture.itertext())


def test_errors(twill, root):
    with pytest.raises(twill.InputError, match=r"(?s)did you mean 'cycles'.*\"second\""):
        twill.schedule({"ops": {"first": {"cycles": 1}, "second": {"cycels": 1}}})
    with pytest.raises(ValueError, match="did you mean 'max-stages'"):
        twill.schedule(root / FIGURE1, max_stage=1)
    with pytest.raises(twill.InputError, match="NUL"):
        twill.schedule(f"{root / FIGURE1}\0")
    with pytest.raises(twill.Error) as caught:
        twill.schedule(root / FIGURE1, ii=1)
    assert caught.type is twill.Error


def test_the_structures_are_those_of_the_header(twill, root, tmp_path):
    structures = [kind for name, kind in vars(twill._library).items() if re.match("Twill[A-Z]", name)]
    facts = [f"sizeof({kind.__name__}) == {ctypes.sizeof(kind)}" for kind in structures]
    for kind in structures:
        for name, field_type in kind._fields_:
            facts.append(f"offsetof({kind.__name__}, {name}) == {getattr(kind, name).offset}")
            facts.append(f"sizeof(({kind.__name__} *)0)->{name} == {ctypes.sizeof(field_type)}")
    assert len(structures) == 7
    text = "#include <twill.h>\n" + "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in facts)
    subprocess.run(
        ["cc", "-fsyntax-only", "-I", root / "include", "-xc", "-"], input=text, text=True, check=True
    )


def test_a_decimal_comma_changes_nothing(twill, twillc, root, tmp_path, monkeypatch):
    """The library may be in a program that has set its locale."""
    numbers = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    charmap = (
        "<code_set_name> ASCII\nCHARMAP\n"
        + "".join(f"<U{c:04X}> \\x{c:02x}\n" for c in range(128))
        + "END CHARMAP\n"
    )
    (tmp_path / "charmap").write_text(charmap)
    subprocess.run(
        ["localedef", "-c", "-f", "./charmap", "./comma"],
        input=numbers.encode(),
        cwd=tmp_path,
        capture_output=True,
    )
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    path = root / "examples/gemm_rmsnorm.yaml"
    program = (
        "import locale, sys, twill; locale.setlocale(locale.LC_NUMERIC, 'comma')\n"
        "print(twill.schedule(sys.argv[1]).emit('cuda') + locale.str(0.5))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    assert printed == twillc(path).stdout + "0,5\n"


def test_the_manuals_examples(twill, root, monkeypatch):
    monkeypatch.chdir(root)
    examples = re.findall(r"(?s)```python\n(.*?)```", (root / "docs/python.md").read_text())
    assert len(examples) == 2
    exec("".join(examples), {})
