"""What `meson install` gives, used from outside the checkout."""

import re
import shutil

import pytest


@pytest.fixture(scope="module")
def prefix(shell, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    shell("meson", "install", "-C", build, "--no-rebuild", "--destdir", folder)
    return next(folder.glob("**/bin/twillc")).parent.parent


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.glob("lib*/**/libtwill.so"))


def test_the_library_exports_its_header_and_nothing_else(shell, prefix, library):
    exported = set(shell("nm", "-D", "--defined-only", "--format=just-symbols", library).split())
    declared = set(re.findall(r"\b(twill_\w+)\(", shell("cc", "-E", prefix / "include/twill.h")))
    assert "twill_solve" in declared and exported == declared


def test_the_library_has_no_variables(shell, build):
    """Constant tables that hold pointers are in .data.rel.ro; the compiler adds its own for CPU dispatch."""
    symbols = shell("objdump", "-t", build / "libtwill.a")
    assert re.search(r" O \.rodata", symbols)
    assert not re.findall(r" O (?:\.bss|\.data(?!\.rel\.ro)|\*COM\*).*| \.t(?:bss|data)\b.*", symbols)


def test_twillc_uses_only_the_header(shell, build):
    objects = list(build.glob("twillc.p/*.o"))
    needed = set(shell("nm", "-u", "--format=just-symbols", *objects).split())
    offered = set(shell("nm", "-g", "--defined-only", "--format=just-symbols", build / "libtwill.a").split())
    assert "twill_set" in needed and all(name.startswith("twill_") for name in needed & offered)


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]], ids=["c", "c++"])
def test_a_program_builds_with_pkg_config(shell, prefix, library, tmp_path, compiler):
    env = {"PKG_CONFIG_PATH": f"{library.parent}/pkgconfig"}
    flags = shell("pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", "twill", env=env)
    source = prefix / "share/doc/twill/examples/library/schedule.c"
    shell(*compiler, "-pedantic", "-Wall", "-Wextra", "-Werror", source, *flags.split(), cwd=tmp_path)
    lines = shell(tmp_path / "a.out", env=env).splitlines()
    assert lines[0] == "ii 2 in 2 stages" and [line[0] for line in lines[1:]] == list("SPO")


def test_the_program_needs_no_checkout(shell, prefix, tmp_path):
    shell(prefix / "bin/twillc", prefix / "share/doc/twill/examples/gemm.yaml", "-o", "k.cu", cwd=tmp_path)
    assert "gemm_launch" in (tmp_path / "k.cu").read_text()


def test_the_man_page_has_every_option(shell, prefix):
    if not shutil.which("groff"):
        pytest.skip("needs groff")
    page = prefix / "share/man/man1/twillc.1"
    assert shell("groff", "-man", "-ww", "-z", page) == ""
    options = [
        set(re.findall(r"--[a-z-]+", text))
        for text in (shell("groff", "-man", "-Tascii", "-P-cbou", page), shell(prefix / "bin/twillc", "-h"))
    ]
    assert "--max-stages" in options[0] and options[0] == options[1]


@pytest.mark.parametrize(
    "words, offered",
    [
        (["ve"], ["verify"]),
        (["RE"], ["README.md"]),
        (["k.yaml", "--max"], ["--max-stages"]),
        (["k.yaml", "--se"], ["--search", "--set"]),
        (["-D", "N", "run", "k.yaml", "--se"], ["--search", "--set", "--seed"]),
        (["k.yaml", "--emit", "=", "cu"], ["cuda", "cubin"]),
        (["run", "--device", "="], ["auto", "gpu", "emulator"]),
        (["--machine", "=", "b"], ["b200"]),
        (["run", "--device", "g"], ["gpu"]),
        (["run", "-o", ""], []),  # which leaves it to bash to offer files
    ],
)
def test_completion(shell, prefix, root, words, offered):
    script = 'source "$0"; COMP_WORDS=(twillc "$@"); COMP_CWORD=$#; _twillc; echo "${COMPREPLY[@]}"'
    path = prefix / "share/bash-completion/completions/twillc.bash"
    assert shell("bash", "-c", script, path, *words, cwd=root).split() == offered
