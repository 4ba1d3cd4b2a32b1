"""Sums single cells' counts in one pass, a slice at a time, so that they are never dense and need not be in memory."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gsmixed.arrays import Floats, Indices
from gsmixed.data.documents import is_path
from gsmixed.data.formats import read_h5ad, reading_h5ad
from gsmixed.errors import InputError, examples

MAX_SUMS = 500_000_000
_SLICE = 2**21  # stored values
_HIGHEST_LOG = 30


class SingleCells(NamedTuple):
    obs: pd.DataFrame
    var: pd.DataFrame
    matrix: Any  # cells × genes: dense or sparse, in memory or on disk
    others: list[str]  # the layers that were not chosen


@contextmanager
def open_cells(source: Any, layer: str | None) -> Iterator[SingleCells]:
    """Of a file, only the tables of cells and genes are read. The layer "raw" is AnnData's `raw.X`."""
    with ExitStack() as stack:
        if is_path(source):
            with reading_h5ad(source):
                cells = _from_file(source, layer, stack)
        elif hasattr(source, "obs") and hasattr(source, "layers"):
            cells = _from_anndata(source, layer)
        else:
            raise InputError(f"Cells cannot be a {type(source).__name__}. Give an AnnData, or the path of an h5ad.")
        yield cells


def _from_file(path: Any, layer: str | None, stack: ExitStack) -> SingleCells:
    """AnnData's own backed mode would load every layer."""
    import h5py
    from anndata.io import read_elem, sparse_dataset

    file = stack.enter_context(h5py.File(path, "r"))
    if "encoding-type" not in file.attrs:  # written before AnnData 0.8, in layouts that only its own reader knows
        return _from_anndata(read_h5ad(path), layer)
    places = {"X": ("X", "var"), "raw": ("raw/X", "raw/var")}
    places |= {name: (f"layers/{name}", "var") for name in file.get("layers", ())}
    present = {name: each for name, each in places.items() if isinstance(file.get(each[0].split("/")[0]), h5py.Group)}
    present |= {"X": places["X"]} if "X" in file else {}
    (matrix, var), others = _choose(present, layer)
    stored = sparse_dataset(file[matrix]) if isinstance(file[matrix], h5py.Group) else file[matrix]
    return SingleCells(read_elem(file["obs"]), read_elem(file[var]), stored, others)


def _from_anndata(data: Any, layer: str | None) -> SingleCells:
    present = {} if data.X is None else {"X": (data.X, data.var)}
    present |= {} if data.raw is None else {"raw": (data.raw.X, data.raw.var)}
    present |= {name: (data.layers[name], data.var) for name in data.layers if name is not None}
    (matrix, var), others = _choose(present, layer)
    return SingleCells(data.obs, var, matrix, others)


def _choose(present: Mapping[str, Any], layer: str | None) -> tuple[Any, list[str]]:
    name = layer or "X"
    if name not in present:
        raise InputError(f"The AnnData has no layer {name!r}. Its layers are: {examples(present, 20) or 'none'}.")
    return present[name], [other for other in present if other != name]


def sum_cells(cells: SingleCells, codes: Indices, count: int) -> Floats:
    """(count, genes): the sum of the cells that have each code. A cell whose code is -1 is left out."""
    if count * len(cells.var) > MAX_SUMS:
        raise InputError(
            f"{count:,} profiles of {len(cells.var):,} genes are over the limit of {MAX_SUMS:,} values. "
            "Use coarser cell types, or a few at a time."
        )
    sums, totals = np.zeros((count + 1, len(cells.var))), np.zeros(len(codes))  # the last row is for code -1
    highest, whole = 0.0, True
    for rows, columns in _slices(cells.matrix):
        block = cells.matrix[rows] if columns == slice(None) else cells.matrix[:, columns]
        values = block.data if hasattr(block, "format") else (block := np.asarray(block))
        if not (values.min(initial=0) >= 0 and np.isfinite(top := values.max(initial=0))):
            raise _not_counts(cells, "some are negative or missing")
        highest = max(highest, float(top))
        whole = whole and (values.dtype.kind in "biu" or np.array_equal(values, np.rint(values)))
        if values.dtype.kind == "f":
            totals[rows] += block @ np.ones(block.shape[1], values.dtype)
        _add(sums, block, codes[rows], columns.start or 0)
    if not whole and highest < _HIGHEST_LOG:
        raise _not_counts(cells, f"they are fractions below {_HIGHEST_LOG}, as logs are")
    if not whole and np.ptp(totals[totals > 0]) < 1e-3 * totals.max():
        raise _not_counts(cells, "every cell has the same total, so they were normalised")
    return sums[:-1]


def _add(sums: Floats, block: Any, codes: Indices, first_gene: int) -> None:
    """In place. Scattering stored values is several times faster than a product of sparse matrices."""
    if isinstance(block, np.ndarray):
        present, places = np.unique(codes, return_inverse=True)
        sums[present] += csr_array((np.ones(len(codes)), (places, np.arange(len(codes))))) @ block
        return
    starts, lengths = codes % len(sums) * sums.shape[1], np.diff(block.indptr)
    if block.format == "csr":
        places = starts.repeat(lengths) + block.indices
    else:
        places = starts[block.indices] + (first_gene + np.arange(block.shape[1])).repeat(lengths)
    np.add.at(sums.ravel(), places, block.data.astype(float))


def _slices(matrix: Any) -> Iterator[tuple[slice, slice]]:
    """Rows and columns that lie together in storage, and hold about `_SLICE` values."""
    layout = getattr(matrix, "format", None)
    if layout in ("csr", "csc"):
        starts = np.asarray(matrix.group["indptr"] if hasattr(matrix, "group") else matrix.indptr)
    else:
        starts = np.arange(matrix.shape[0] + 1) * matrix.shape[1]
    edges = np.unique([0, *np.searchsorted(starts, np.arange(_SLICE, starts[-1], _SLICE)), len(starts) - 1]).tolist()
    for span in map(slice, edges, edges[1:]):
        yield (slice(None), span) if layout == "csc" else (span, slice(None))


def _not_counts(cells: SingleCells, why: str) -> InputError:
    cure = "Give an AnnData that has the raw counts."
    if cells.others:
        cure = f"Name the layer of raw counts with layer= (--layer). There is {examples(cells.others, 20)}."
    return InputError(f"The cells' values are not counts: {why}. {cure}")
