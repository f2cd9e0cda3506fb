"""For twillc: `python -m twill._load FILE.py:NAME [PARAM=VALUE...]` prints that function's kernel file."""

import ast
import contextlib
import runpy
import sys
from pathlib import Path
from typing import Any

from ._context import InputError
from ._function import Function
from ._outline import yaml_lines


def find(word: str) -> Function:
    """The name may be left out if the file has one kernel."""
    path, _, name = word.rpartition(":") if ".py:" in word else (word, "", "")
    if not Path(path).is_file():
        raise InputError(f"there is no file {path}")
    sys.path.insert(0, str(Path(path).parent))
    with contextlib.redirect_stdout(sys.stderr):
        kernels = {n: value for n, value in runpy.run_path(path).items() if isinstance(value, Function)}
    if name not in kernels and (name or len(kernels) != 1):
        raise InputError(f"name one of its kernels, as {path}:NAME; it has {', '.join(kernels) or 'none'}")
    return kernels[name or next(iter(kernels))]


def literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def main() -> None:
    function = find(sys.argv[1])
    defines = dict(word.partition("=")[::2] for word in sys.argv[2:])
    params = {name: literal(text) for name, text in defines.items() if name in function.params}
    tree = function.tree(**params)
    # twillc goes on to set each of them, also those that the translation has settled.
    settled = {name: defines[name] for name in params if name not in tree.get("params", {})}
    for name, text in settled.items():
        if not isinstance(params[name], int | str) or isinstance(params[name], bool):
            raise InputError(f"-D {name}={text}: a param is set to a whole number or a type")
    tree["params"] = tree.get("params", {}) | settled
    print(*yaml_lines(tree, with_origins=True), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
