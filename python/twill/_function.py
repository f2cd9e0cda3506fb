"""`@twill.kernel`: a kernel as a Python function."""

import functools
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, overload

from . import language
from ._context import InputError
from ._evaluate import definition_of
from ._inspect import Report
from ._kernel import Kernel
from ._native import DTYPES, Native
from ._outline import yaml_lines
from ._schedule import Schedule
from ._translate import Signature, Translation

# NumPy's float64 is converted, so it says nothing of the type. Nor does uint8, which may hold pairs.
_TYPES = {dtype: name for name, dtype in DTYPES.items() if dtype != "uint8"}


class Function:
    """Call it as it is declared. Outputs may be left out, and are returned. Params and sizes go by name.

    Params that are a tensor's type, or one of its extents, follow from the arguments.
    """

    def __init__(
        self,
        function: Callable[..., object],
        sizes: Mapping[str, int],
        tune: Mapping[str, Sequence[int]],
        options: Mapping[str, object],
    ) -> None:
        if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
            raise InputError("twill.kernel takes a function that `def` has made")
        functools.update_wrapper(self, function)
        self._function, self._sizes, self._tune, self._options = function, sizes, tune, options
        self._kernels: dict[object, Kernel] = {}
        self._by_call: dict[object, Kernel] = {}

    # These wait until they are needed, so that helpers may be defined below the kernel.
    @functools.cached_property
    def _signature(self) -> Signature:
        return Signature(definition_of(self._function), self._sizes)

    @property
    def params(self) -> dict[str, Any]:
        """And their defaults."""
        return dict(self._signature.params)

    def tree(self, **params: object) -> dict[str, Any]:
        """The kernel file, as a dict."""
        for name in params.keys() - self._signature.params.keys():
            raise TypeError(f"{self._function.__name__} has no param '{name}'")
        tree = Translation(definition_of(self._function), self._signature, params).tree
        return tree | (
            {"tune": {name: list(values) for name, values in self._tune.items()}} if self._tune else {}
        )

    def yaml(self, **params: object) -> str:
        """The kernel file."""
        return "".join(line + "\n" for line in yaml_lines(self.tree(**params), with_origins=False))

    def __str__(self) -> str:
        return self.yaml()

    def __repr__(self) -> str:
        return f"<twill.kernel {self._function.__name__}({', '.join(self._signature.tensors)})>"

    def source(self, named: Mapping[str, object]) -> tuple[str, dict[str, object]]:
        """The file with the places that its lines come from, and the names that are left for it to define."""
        tree = self.tree(**{name: value for name, value in named.items() if name in self._signature.params})
        text = "".join(line + "\n" for line in yaml_lines(tree, with_origins=True))
        listed = tree.get("params", {})
        return text, {n: v for n, v in named.items() if n in listed or n not in self._signature.params}

    def compile(self, **named: object) -> Kernel:
        """For these params. Sizes count only for `auto`, and as defaults."""
        key = tuple(sorted(named.items()))
        if key not in self._kernels:
            text, defines = self.source(named)
            self._kernels[key] = Kernel(Native(text, self._options, defines), declared_order=True)
        return self._kernels[key]

    def _infer(self, tensors: Mapping[str, Any]) -> dict[str, object]:
        signature, found = self._signature, dict[str, object]()
        for name, tensor in tensors.items():
            declared, shape = signature.tensors[name], getattr(tensor, "shape", ())
            kind = _TYPES.get(str(getattr(tensor, "dtype", "")).removeprefix("torch."))
            if kind and isinstance(declared.tensor.type, str) and declared.tensor.type in signature.params:
                found.setdefault(declared.tensor.type, language.Type(kind))
            is_packed = str(declared.tensor.type) in ("u4", "e2m1")
            for dimension, (symbol, extent) in enumerate(zip(declared.plain, shape, strict=False)):
                if symbol in signature.params or (symbol and self._options.get("auto")):
                    found.setdefault(
                        symbol, int(extent) * (2 if is_packed and dimension == len(shape) - 1 else 1)
                    )
        return found

    def _split(
        self, tensors: Sequence[object], named: Mapping[str, object]
    ) -> tuple[Kernel, dict[str, object]]:
        """The kernel for a call, and the keywords that are left for it."""
        signature = self._signature
        given = dict(zip(signature.tensors, tensors, strict=False))
        given |= {name: value for name, value in named.items() if name in signature.tensors}
        chosen = {name: value for name, value in named.items() if name in signature.params}
        rest = {name: value for name, value in named.items() if name not in chosen}
        return self.compile(**(self._infer(given) | chosen)), rest

    def specialise(self, /, *tensors: object, **named: object) -> Kernel:
        """The compiled kernel that this call would run."""
        return self._split(tensors, named)[0]

    def __call__(self, /, *tensors: Any, **named: object) -> Any:
        if named or not tensors or not hasattr(tensors[-1], "data_ptr"):
            kernel, rest = self._split(tensors, named)
            return kernel(*tensors, **rest)
        key = tuple([(tensor.dtype, tensor.shape) for tensor in tensors])
        if key not in self._by_call:
            self._by_call[key] = self.specialise(*tensors)
        return self._by_call[key](*tensors)

    @property
    def schedule(self) -> Schedule:
        return self.compile().schedule

    @property
    def registers(self) -> int:
        return self.compile().registers

    @property
    def spill_bytes(self) -> int:
        return self.compile().spill_bytes

    @property
    def cuda(self) -> str:
        return self.compile().cuda

    def check(
        self, /, *tensors: object, against: Callable[..., Any] | None = None, **named: object
    ) -> Report:
        """As `Kernel.check`. So are the next three, which also take params."""
        kernel, rest = self._split(tensors, named)
        return kernel.check(*tensors, against=against, **rest)

    def predict(self, /, *tensors: object, **named: object) -> dict[str, Any]:
        kernel, rest = self._split(tensors, named)
        return kernel.predict(*tensors, **rest)

    def explain(self, /, *tensors: object, **named: object) -> Report:
        kernel, rest = self._split(tensors, named)
        return kernel.explain(*tensors, **rest)

    def tune(self, /, *tensors: object, top: int = 10, **named: object) -> Kernel:
        kernel, rest = self._split(tensors, named)
        return kernel.tune(*tensors, top=top, **rest)


@overload
def kernel(function: Callable[..., object], /) -> Function: ...
@overload
def kernel(
    *, sizes: Mapping[str, int] = ..., tune: Mapping[str, Sequence[int]] = ..., **options: object
) -> Callable[[Callable[..., object]], Function]: ...
def kernel(function: Any = None, /, *, sizes: Any = None, tune: Any = None, **options: object) -> Any:
    """Makes a kernel of a function. docs/python.md has the language.

    `sizes` are defaults for `check`, and may name sizes that no shape has. `tune` lists values of params.
    The options are twillc's, as in `machine="b200"` or `auto=True`.
    """

    def decorate(given: Callable[..., object]) -> Function:
        return Function(given, sizes or {}, tune or {}, options)

    return decorate(function) if function else decorate
