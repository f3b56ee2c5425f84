"""Rows from a NumPy .npy file."""

import math
import tokenize
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from pu_keras.data.inputs import rows
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike


def read_array(path: PathLike) -> rows.Rows:
    """The array in a .npy file. A large one stays on disk, and nothing is unpickled."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            version = npy.read_magic(file)
            read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
            shape, fortran, dtype = read(file)
            offset = file.tell()
    except OSError as error:
        raise PUError(f"Can't read {path}: {error.strerror}.") from None
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
        raise PUError(
            f"{path} is damaged or is not a .npy file. Save one array with numpy.save."
        ) from None
    if dtype.kind not in "biuf":
        found = "Python objects, which are never unpickled" if dtype.hasobject else f"{dtype}"
        raise PUError(f"{path} must hold real numbers or booleans, but it holds {found}.")
    if not shape or min(shape) < 1:
        raise PUError(f"{path} must hold at least one row with a value. Its shape is {shape}.")
    size, stored = math.prod(shape) * dtype.itemsize, path.stat().st_size - offset
    if stored < size:
        raise PUError(
            f"{path} is truncated: its shape {shape} needs {size:,} bytes, and it has {stored:,}."
        )
    native = dtype.newbyteorder("=")
    if size <= rows.MEMORY_LIMIT:
        return np.ascontiguousarray(np.load(path, allow_pickle=False), native)
    if not fortran and dtype.isnative:
        return rows.FileRows(path.absolute(), shape, dtype, offset)
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    return rows.collect(np.ascontiguousarray(chunk, native) for chunk in rows.in_chunks(mapped))
