"""Turn a tree of objects into JSON and numbered arrays, and back. docs/model-format.md lists the nodes."""

import math
import re
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from scipy import sparse

from bagmix.io.models import format_1
from bagmix.io.models.objects import Stored, put_together, taken_apart

MAX_DEPTH = 64
TOO_DEEP = f"objects are nested more than {MAX_DEPTH} deep, or hold themselves"

_PLAIN_DTYPE = re.compile(r"[<>|][biufcSUMm]\d+(\[\w+\])?")
_COLLECTIONS = {cls.__name__: cls for cls in (tuple, set, frozenset)}
_NUMBER_TYPES = {cls.__name__: cls for cls in (bool, int, float)} | {
    f"numpy.{np.dtype(code).type.__name__}": np.dtype(code).type for code in "?bBhHiIlLqQefd"
}
_FUNCTIONS = {
    f"numpy.{name}": getattr(np, name)
    for name in ["sqrt", "square", "cbrt", "absolute", "sign", "log", "log1p", "exp", "expm1", "tanh"]
}
_SPARSE = {
    f"{layout}_{kind}": getattr(sparse, f"{layout}_{kind}")
    for layout in ("csr", "csc", "coo")
    for kind in ("array", "matrix")
}
_BIT_GENERATORS = {name: getattr(np.random, name) for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")}
_MT19937_WORDS = 624
_PHILOX_WORDS = 4
_SECTIONS = ("parameters", "fitted", "extra")


def plain_dtype(code: str) -> np.dtype:
    """The dtype of a code such as "<f4", if its items are bare numbers, times or strings."""
    if not _PLAIN_DTYPE.fullmatch(code):
        raise ValueError(f"a model file cannot hold the dtype {code!r}")
    return np.dtype(code)


class Encoder:
    """Makes the JSON for a value, and gathers in `arrays` the arrays that it refers to."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._shared: dict[int, tuple[int, object]] = {}  # Holding the object keeps its id from reuse.

    def encode(self, value: object, depth: int = 0) -> object:
        if depth > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        cls, depth = type(value), depth + 1
        if value is None or cls in (bool, int, str):
            return value
        if type(value) is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if type(value) is list:
            return [self.encode(item, depth) for item in value]
        if isinstance(value, tuple | set | frozenset) and cls in _COLLECTIONS.values():
            items = value if cls is tuple else sorted(value, key=repr)
            return {cls.__name__: [self.encode(item, depth) for item in items]}
        if type(value) is range:
            return {"range": [value.start, value.stop, value.step]}
        if type(value) is dict:
            return {"dict": [[self.encode(part, depth) for part in pair] for pair in value.items()]}
        if isinstance(value, PurePath):
            return {"path": value.as_posix()}
        if isinstance(value, np.generic):
            array = np.asarray(value)
            return {"scalar": [plain_dtype(array.dtype.str).str, array.tobytes().hex()]}
        if isinstance(value, np.dtype):
            return {"dtype": "|O" if value.kind == "O" else plain_dtype(value.str).str}
        if cls is type and value in _NUMBER_TYPES.values():
            return {"type": next(name for name, known in _NUMBER_TYPES.items() if known is value)}
        if isinstance(value, np.ufunc) and value in _FUNCTIONS.values():
            return {"function": f"numpy.{value.__name__}"}
        if id(value) in self._shared:
            return {"ref": self._shared[id(value)][0]}
        node = self._encode_shared(value, depth)
        self._shared[id(value)] = len(self._shared), value
        return node

    def _encode_shared(self, value: object, depth: int) -> dict[str, object]:
        if type(value) is np.ndarray or type(value) is np.memmap:
            if value.dtype.kind not in "OT":
                return {"array": self._add(value)}
            items = [self.encode(item, depth) for item in value.flat]
            return {"items": [value.dtype.kind, list(value.shape), items]}
        if isinstance(value, sparse.sparray | sparse.spmatrix):
            matrix = value if type(value).__name__ in _SPARSE else value.tocsr()
            indices = matrix.coords if matrix.format == "coo" else (matrix.indices, matrix.indptr)
            members = [self._add(array) for array in (matrix.data, *indices)]
            return {"sparse": [type(matrix).__name__, [int(n) for n in matrix.shape], members]}
        if type(value) is np.random.RandomState:
            state = value.get_state(legacy=False)
            if state["bit_generator"] != "MT19937":
                raise ValueError(f"a model file cannot hold a RandomState over {state['bit_generator']}")
            key, position = self._add(state["state"]["key"]), state["state"]["pos"]
            return {"random": [key, position, state["has_gauss"], state["gauss"]]}
        if type(value) is np.random.Generator and type(value.bit_generator) in _BIT_GENERATORS.values():
            return {"generator": self.encode(value.bit_generator.state, depth)}
        stored = taken_apart(value)
        sections = {
            section: {name: self.encode(item, depth) for name, item in getattr(stored, section).items()}
            for section in _SECTIONS
        }
        return {"estimator": {"class": stored.name, **sections}}

    def _add(self, array: np.ndarray) -> int:
        plain_dtype(array.dtype.str)
        self.arrays.append(array)
        return len(self.arrays) - 1


class Decoder:
    """Rebuilds a value from JSON that may be damaged or hostile."""

    def __init__(self, read_array: Callable[[int], np.ndarray], version: int) -> None:
        self._read_array, self._version = read_array, version
        self._shared: list[object] = []

    def decode(self, node: object, depth: int = 0) -> object:
        if depth > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        depth += 1
        if isinstance(node, list):
            return [self.decode(item, depth) for item in node]
        if not isinstance(node, dict):
            return node
        [(tag, body)] = node.items()
        match tag, body:
            case "float", "inf" | "-inf" | "nan":
                return float(body)
            case "tuple" | "set" | "frozenset", list():
                return _COLLECTIONS[tag](self.decode(item, depth) for item in body)
            case "range", [int(), int(), int()]:
                return range(*body)
            case "dict", list():
                return {self.decode(key, depth): self.decode(item, depth) for key, item in body}
            case "path", str():
                return Path(body)
            case "scalar", [str(code), str(digits)]:
                [scalar] = np.frombuffer(bytes.fromhex(digits), plain_dtype(code))
                return scalar
            case "dtype", str():
                return np.dtype(object) if body == "|O" else plain_dtype(body)
            case "type", str() if body in _NUMBER_TYPES:
                return _NUMBER_TYPES[body]
            case "function", str() if body in _FUNCTIONS:
                return _FUNCTIONS[body]
            case "ref", int() if 0 <= body < len(self._shared):
                return self._shared[body]
        value = self._decode_shared(tag, body, depth)
        self._shared.append(value)
        return value

    def _decode_shared(self, tag: str, body: object, depth: int) -> object:
        match tag, body:
            case "array", int():
                return self._read_array(body)
            case "items", ["O" | "T" as kind, list(shape), list(items)]:
                array = np.fromiter((self.decode(item, depth) for item in items), object, len(items))
                if kind == "T" and not all(isinstance(item, str) for item in array):
                    raise ValueError("an array of strings holds something else")
                return array.astype(kind, copy=False).reshape(shape)
            case "sparse", [str(name), list(shape), list(members)] if name in _SPARSE:
                return _sparse_matrix(name, tuple(shape), *map(self._read_array, members))
            case "random", [int(member), int(position), int(has_gauss), float(gauss)]:
                key = self._read_array(member)
                if key.shape != (_MT19937_WORDS,) or not key.any() or not 0 <= position <= _MT19937_WORDS:
                    raise ValueError("a random state is malformed")
                random = np.random.RandomState(0)
                random.set_state(("MT19937", key, position, has_gauss, gauss))
                return random
            case "generator", dict():
                return _generator(self.decode(body, depth))
            case "estimator", {
                "class": str(name),
                "parameters": dict(given),
                "fitted": dict(fitted),
                "extra": dict(extra),
            }:
                return put_together(Stored(name, *(self._by_name(each, depth) for each in (given, fitted, extra))))
            case "object", [str(name), dict(attributes)] if self._version == 1:
                return format_1.object_from(name, self._by_name(attributes, depth))
        raise ValueError(f"unknown or malformed entry {tag!r}")

    def _by_name(self, nodes: dict[str, object], depth: int) -> dict[str, object]:
        return {name: self.decode(node, depth) for name, node in nodes.items()}


def _generator(state: Any) -> np.random.Generator:
    """NumPy checks all of a state but its places in the buffers, which its compiled code trusts."""
    in_range = 0 <= state["state"].get("pos", 0) <= _MT19937_WORDS and 0 <= state.get("buffer_pos", 0) <= _PHILOX_WORDS
    if state["bit_generator"] not in _BIT_GENERATORS or not in_range:
        raise ValueError("a random state is malformed")
    bits = _BIT_GENERATORS[state["bit_generator"]](0)
    bits.state = state
    if not bits.random_raw(_MT19937_WORDS + 1)[-8:].any():  # stuck at zero, on which some draws never end
        raise ValueError("a random state is malformed")
    bits.state = state
    return np.random.Generator(bits)


def _sparse_matrix(name: str, shape: tuple[int, ...], data: np.ndarray, *index_arrays: np.ndarray) -> object:
    """Check every index: SciPy's compiled code trusts them, and its own full check has gaps."""

    def within(indices: np.ndarray, size: int) -> bool:
        return indices.shape == data.shape and (not data.size or 0 <= indices.min() <= indices.max() < size)

    sound = data.dtype.kind in "biufc" and all(array.dtype.kind == "i" for array in index_arrays)
    if name.startswith("coo"):
        sound = sound and len(index_arrays) == len(shape) and all(map(within, index_arrays, shape))
        parts: tuple[object, ...] = (data, index_arrays)
    else:
        indices, starts = index_arrays
        sound = sound and within(indices, shape[-1 if name.startswith("csr") else 0])
        sound = sound and starts[0] == 0 and starts[-1] == data.size and np.all(starts[:-1] <= starts[1:]).item()
        parts = (data, indices, starts)
    if not sound:
        raise ValueError("a sparse matrix has malformed indices")
    return _SPARSE[name](parts, shape=shape)
