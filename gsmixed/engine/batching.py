"""Fits any number of sets, in chunks of one shape, so that a design is compiled once."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gsmixed.engine.blups import Predictor, predict
from gsmixed.engine.compiling import compiled
from gsmixed.engine.covariance import parameter_counts
from gsmixed.engine.fit import Fit, fit_set
from gsmixed.engine.layout import Bases, Floats, Layout
from gsmixed.engine.parallel import in_parallel
from gsmixed.engine.summaries import Summary, rotate_genes, summarise

Indices = NDArray[np.intp]

# Sets in a chunk, and floats in its largest array. A chunk waits for its slowest set, which
# favours small ones on the CPU.
_CPU_CHUNK = (64, 2**21)
_ACCELERATOR_CHUNK = (1024, 2**26)


class Batch(NamedTuple):
    """`fit` and `flat` have one entry a set, and the others follow `rows`. A failed fit is all NaN."""

    fit: Fit
    flat: NDArray[np.bool_]  # the genes differ by nothing that could be called a residual
    blups: Floats
    blup_se: Floats
    ranking: Indices  # reorders each set's genes by falling BLUP


def fit_sets(values: Floats, rows: Indices, sizes: Indices, layout: Layout, bases: Bases, contrasts: Floats) -> Batch:
    """`rows` lists the sets' rows of `values` (genes, n), one set after another."""
    genes = rotate_genes(values, layout, bases)
    offsets = np.cumsum(sizes) - sizes
    most_sets, most_floats = _CPU_CHUNK if jax.default_backend() == "cpu" else _ACCELERATOR_CHUNK
    width = _chunk_width(layout, most_sets, most_floats)
    order = np.argsort(sizes, kind="stable")
    blups, blup_se = np.empty((2, len(rows)))
    ranking = np.empty_like(rows)
    kernel = compiled(_fit_chunk)
    with jax.enable_x64():
        constants = jax.device_put((layout, contrasts))

    def fit_chunk(chunk: Indices) -> tuple[Fit, NDArray[np.bool_]]:
        position = np.arange(sizes[chunk[-1]])
        present = position < sizes[chunk, None]
        places = offsets[chunk, None] + position * present
        summary, members = summarise(genes, rows[places], present, layout, bases)
        flat = _is_flat(summary)
        summary.scatter_outside[flat] = np.nan  # its likelihood has no maximum
        lanes = np.minimum(np.arange(width), len(chunk) - 1)
        with jax.enable_x64():
            result = kernel(Summary._make(leaf[lanes] for leaf in summary), *constants)
        fit, predictor = jax.tree.map(lambda leaf: np.asarray(leaf)[: len(chunk)], result)

        means, variances = predict(predictor, members)
        places = places[present]
        blups[places] = means[present]
        blup_se[places] = np.sqrt((variances * fit.residual_variance[:, None])[present])
        ranking[places] = (offsets[chunk, None] + np.argsort(np.where(present, -means, np.nan), stable=True))[present]
        return fit, flat

    chunks = list(_chunks(order, sizes, width, most_floats // layout.n_samples))
    back = np.argsort(order)
    fit, flat = jax.tree.map(lambda *leaves: np.concatenate(leaves)[back], *in_parallel(fit_chunk, chunks))
    return Batch(fit, flat, blups, blup_se, ranking)


def _fit_chunk(summaries: Summary, layout: Layout, contrasts: Array) -> tuple[Fit, Predictor]:
    return jax.vmap(fit_set, in_axes=(0, None, None))(summaries, layout, contrasts)


def _chunk_width(layout: Layout, most_sets: int, most_floats: int) -> int:
    """The Hessian carries a copy of the mean space's covariance for each parameter."""
    floats_per_set = sum(parameter_counts(layout.widths)) * len(layout.gene_to_mean) ** 2
    return int(np.clip(most_floats // 16 // floats_per_set, 1, most_sets))


def _chunks(order: Indices, sizes: Indices, width: int, most_rows: int) -> Iterator[Indices]:
    """Runs of up to `width` sets that, padded to the largest, hold at most `most_rows` genes."""
    start = 0
    while start < len(order):
        chunk = order[start : start + width]
        fitting = sizes[chunk] * np.arange(1, len(chunk) + 1) <= most_rows
        count = max(int(fitting.sum()), 1)
        yield chunk[:count]
        start += count


def _is_flat(summary: Summary) -> NDArray[np.bool_]:
    everything = (summary.mean[:, 0] ** 2).sum(-1) + summary.mean_outside[:, 0, 0] + summary.scatter[:, 0, 0, 0, 0]
    return np.asarray(summary.scatter_outside[:, 0, 0] <= 1e-24 * everything)
