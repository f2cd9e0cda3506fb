"""A context of the library: options in, errors out."""

import os
import re
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, string_at
from typing import Any

from ._library import library

# A path, the text of a file (which has a line break), or what that text would parse to.
Source = str | os.PathLike[str] | Mapping[str, Any]


class Error(Exception):
    """The answer is no: there is no schedule, or the emulator found a fault. The base of all errors."""


class InputError(Error, ValueError):
    """A file, an option or an argument is wrong."""


class MissingError(Error):
    """NVRTC, a suitable GPU or memory is missing."""


_ERRORS = {1: Error, 2: InputError, 3: MissingError}


def _bytes(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InputError(f"{text!r} holds a NUL")
    return encoded


def _yaml(value: object, depth: int = 0) -> str:
    """Each op, tensor and edge gets a line, which is what an error quotes."""
    gap = "\n " if depth < 2 else " "
    if hasattr(value, "tree"):  # a kernel function, as a program's step
        value = value.tree()
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{gap}{_yaml(k)}: {_yaml(v, depth + 1)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(gap + _yaml(item, depth + 1) for item in value) + "]"
    if isinstance(value, str | os.PathLike):
        spelt = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08X}" for c in os.fspath(value))
        return f'"{"".join(spelt)}"'
    return "null" if value is None else str(value)


def in_python_terms(message: str) -> str:
    """Options become keywords, except in the user's own lines that it quotes."""

    def keywords(line: str) -> str:
        line = re.sub(r"(?<!\S)-D ?(?=\w+[=:])", "", line).replace(" with -D", " by name")
        return re.sub(r"(?<![^\s(])--([a-z][a-z-]+)", lambda option: option[1].replace("-", "_"), line)

    lines = message.split("\n")
    quoted = {n - 1 for n, line in enumerate(lines) if line.strip() == "^"}
    return "\n".join(line if n in quoted else keywords(line) for n, line in enumerate(lines))


class Context:
    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        self.handle = library.twill_new()
        if not self.handle:
            raise MemoryError
        weakref.finalize(self, library.twill_free, self.handle).atexit = False
        for name, value in (options or {}).items():
            self.set(name.replace("_", "-"), value)

    def set(self, name: str, value: object) -> None:
        if value is None:
            return
        if isinstance(value, bool):
            value = str(value).lower()
        words = [f"{k}={v}" for k, v in value.items()] if isinstance(value, Mapping) else [str(value)]
        for word in words:
            self.call(library.twill_set, _bytes(name), _bytes(word))

    def use(self, source: Source) -> bytes | None:
        """Gives the path by which a command reads it."""
        if isinstance(source, Mapping):
            source = _yaml(source) + "\n"
        if not isinstance(source, str) or "\n" not in source:
            return _bytes(source)
        text = source.encode()
        self.call(library.twill_use_text, b"<text>", text, len(text))
        return None

    def call(self, function: Callable[..., int], *arguments: object) -> None:
        if status := function(self.handle, *arguments):
            self.fail(status)

    def fail(self, status: int) -> None:
        message = library.twill_error(self.handle).decode(errors="replace")
        raise _ERRORS[status](in_python_terms(message.removeprefix("error: ").rstrip()))

    def wait_for(self, function: Callable[..., int], *arguments: object) -> None:
        """A long call, which runs on another thread so that this one can take a KeyboardInterrupt."""
        with ThreadPoolExecutor(1) as pool:
            try:
                pool.submit(self.call, function, *arguments).result()
            except Error:
                raise
            except BaseException:
                library.twill_cancel(self.handle)
                raise

    def output(self) -> bytes:
        size = c_size_t()
        return string_at(library.twill_output(self.handle, byref(size)), size.value)
