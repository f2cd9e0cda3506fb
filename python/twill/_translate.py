"""Turns a Python function into a kernel file: its signature here, and its body in _execute.py."""

import ast
import inspect
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import language
from ._evaluate import Definition, TensorArgument, error_at
from ._execute import Executor, Leave
from ._outline import body_sections, settle_names, traced
from ._terms import Origin, Param, Refusal, Size, Symbol, call, spell, term

# For `check` and `twillc run`, of a size that a tile lies along, and of any other.
TILED_SIZE, OTHER_SIZE = 256, 2


def _extents(given: str | Sequence[str | int] | None) -> list[ast.expr]:
    text = given if isinstance(given, str) else ", ".join(map(str, given or ()))
    listed = ast.parse(f"[{text}]", mode="eval").body
    assert isinstance(listed, ast.List)
    return listed.elts


def _names_in(extent: ast.expr) -> list[str]:
    called = [node.func for node in ast.walk(extent) if isinstance(node, ast.Call)]
    return [node.id for node in ast.walk(extent) if isinstance(node, ast.Name) and node not in called]


@dataclass
class Declared:
    tensor: language.Tensor
    shape: list[ast.expr]
    tile: list[ast.expr]
    origin: Origin

    def __post_init__(self) -> None:
        self.plain = [
            getattr(extent, "id", None) for extent in self.shape
        ]  # the names that are whole extents


class Signature:
    """Annotated arguments are tensors. Of those with defaults, floats are scalars, and the others params."""

    def __init__(self, definition: Definition, sizes: Mapping[str, int]) -> None:
        self.tensors: dict[str, Declared] = {}
        self.scalars: dict[str, Any] = {}
        self.params: dict[str, Any] = {}
        self.origins: dict[str, Origin] = {}
        nodes = {node.arg: node for node in ast.walk(definition.node.args) if isinstance(node, ast.arg)}
        for name, parameter in definition.signature.parameters.items():
            self.origins[name] = definition.origin(nodes[name])
            try:
                self.declare(definition, parameter)
            except (Refusal, SyntaxError, NameError) as failure:
                raise error_at(self.origins[name], failure) from None
        self.sizes: dict[str, int] = {}
        for declared in self.tensors.values():
            self.find_sizes(declared)
        self.sizes |= sizes

    def declare(self, definition: Definition, parameter: inspect.Parameter) -> None:
        name, annotation = parameter.name, parameter.annotation
        if isinstance(annotation, str):  # under `from __future__ import annotations`
            annotation = eval(annotation, {}, definition.names)
        annotation = next(
            (a for a in typing.get_args(annotation) if isinstance(a, language.Tensor)), annotation
        )
        if isinstance(annotation, language.Tensor):
            shape, tile = _extents(annotation.shape), _extents(annotation.tile)
            self.tensors[name] = Declared(annotation, shape, tile, self.origins[name])
        elif parameter.default is parameter.empty:
            raise Refusal(
                f"'{name}' needs an annotation, as twill.Tensor(twill.f16, 'M, K', 'BM, BK'), or a default"
            )
        elif annotation is float or isinstance(parameter.default, float):
            self.scalars[name] = parameter.default
        else:
            self.params[name] = parameter.default

    def find_sizes(self, declared: Declared) -> None:
        untiled = len(declared.shape) - len(declared.tile)
        for dimension, extent in enumerate(declared.shape):
            is_tiled = dimension >= untiled and ast.unparse(declared.tile[dimension - untiled]) != "1"
            for name in _names_in(extent):
                if name not in self.params:
                    self.sizes[name] = max(self.sizes.get(name, 0), TILED_SIZE if is_tiled else OTHER_SIZE)


class Translation:
    """`tree` is the kernel file, for one choice of params."""

    def __init__(self, definition: Definition, signature: Signature, given: Mapping[str, Any]) -> None:
        self.signature = signature
        self.executor = Executor(definition)
        self.params: dict[str, Param] = {}
        self.types: dict[str, language.Type] = {}
        self.arguments: dict[str, Any] = {name: term(Size(name)) for name in signature.sizes}
        self.arguments |= {name: term(Symbol(name)) for name in signature.scalars}
        for name, default in signature.params.items():
            self.arguments[name] = self.param(name, given.get(name, default))
        tensors = {name: self.tensor(name, declared) for name, declared in signature.tensors.items()}
        self.executor.names = definition.names.new_child(dict(self.arguments))
        self.execute(definition)
        self.tree = self.write(definition, tensors)

    def param(self, name: str, value: Any) -> Any:
        """What is neither an integer nor a type is Python's alone."""
        if isinstance(self.signature.params[name], language.Type):
            self.types[name] = language.Type(str(value))
            return self.types[name]
        if isinstance(value, int) and not isinstance(value, bool):
            self.params[name] = Param(name, value)
            return term(self.params[name])
        return value

    def extents(self, nodes: list[ast.expr], origin: Origin) -> list[Any]:
        names = {"__builtins__": {}, "cdiv": language.cdiv, "min": _extreme("min"), "max": _extreme("max")}
        try:
            return [term(eval(ast.unparse(node), names, self.arguments)) for node in nodes]
        except Exception as failure:
            raise error_at(origin, f"{failure}; a tile's extents are params, which need a default") from None

    def tensor(self, name: str, declared: Declared) -> tuple[language.Type, list[Any], list[Any]]:
        kind = self.types.get(str(declared.tensor.type), language.Type(str(declared.tensor.type)))
        shape, tile = (self.extents(nodes, declared.origin) for nodes in (declared.shape, declared.tile))
        self.arguments[name] = TensorArgument(name, kind, tuple(shape))
        return kind, shape, tile

    def execute(self, definition: Definition) -> None:
        assert isinstance(definition.node, ast.FunctionDef)
        executor = self.executor
        try:
            executor.execute(definition.node.body)
        except Leave as leave:
            if leave.value is not None:
                raise error_at(executor.origin, "a kernel returns nothing; store to a tensor") from None
        except Refusal as refusal:
            raise error_at(executor.origin, refusal) from None
        if executor.block is not executor.top and executor.block:
            raise error_at(executor.block[0].origin, "this stands outside the loop over twill.grid")

    def write_tensor(
        self, name: str, kind: language.Type, shape: list[Any], tile: list[Any]
    ) -> dict[str, Any]:
        declared = self.signature.tensors[name]
        # A literal 1 drops a tile's dimension, and a param that is 1 keeps it.
        sides = [
            f"0 + {spell(side)}" if spell(side) == "1" and side.alone() else spell(side) for side in tile
        ]
        entries = {
            "type": traced(kind.name, declared.origin),
            "shape": [spell(extent) for extent in shape],
            "tile": sides,
            "example": declared.tensor.example,
            "order": declared.tensor.order,
        }
        return {key: value for key, value in entries.items() if value}

    def write(self, definition: Definition, tensors: dict[str, Any]) -> dict[str, Any]:
        signature, grid = self.signature, self.executor.grid or {}
        scalars = {name: self.scalar_default(name, default) for name, default in signature.scalars.items()}
        settle_names(self.executor.top, list(grid), set(self.arguments))
        sections = {
            "name": traced(getattr(definition.node, "name", ""), definition.origin(definition.node)),
            "params": {name: param.value for name, param in self.params.items() if not param.decided},
            "sizes": signature.sizes,
            "scalars": {
                name: traced(spell(value), signature.origins[name]) for name, value in scalars.items()
            },
            "tensors": {name: self.write_tensor(name, *tensor) for name, tensor in tensors.items()},
            "grid": {index.name: traced(spell(extent), origin) for index, (extent, origin) in grid.items()},
            **body_sections(self.executor.top, "after"),
        }
        return {key: value for key, value in sections.items() if value}

    def scalar_default(self, name: str, default: Any) -> Any:
        """A text is an expression over params, as in "1 / sqrt(D)"."""
        try:
            return term(
                eval(default, dict(vars(language)), self.arguments) if isinstance(default, str) else default
            )
        except Exception as failure:
            raise error_at(self.signature.origins[name], failure) from None


def _extreme(name: str) -> Any:
    return lambda *operands: call(name, *operands)
