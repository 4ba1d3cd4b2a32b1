"""Fits any number of gene sets, each by the path that its data allow, in chunks of a few fixed shapes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.chunks import Chunk, gather, padded_chunks
from gsmixed.batch.parallel import in_parallel
from gsmixed.engine import collapsed, weighted
from gsmixed.engine.blups import predict
from gsmixed.engine.compiling import Kernel, chunk_width
from gsmixed.engine.inference import Fit
from gsmixed.engine.layout import Bases, Layout, RandomTerm, build_layout
from gsmixed.engine.optimise import Minimum
from gsmixed.engine.summaries import covariance_root, principal_columns, rotate_genes, studentize, summarise

_SUMMARY_FLOATS = 2**22
_SMALLEST_BUCKET, _BUCKET_RATIO = 19, 3  # the fourth holds the default max_size


class Model(NamedTuple):
    """What all sets share."""

    basis: Floats  # (n, p) orthonormal fixed columns
    terms: list[RandomTerm]
    tested: Floats  # (p, p) projects on the tested coefficients
    layout: Layout
    bases: Bases

    @classmethod
    def build(cls, basis: Floats, terms: list[RandomTerm], contrasts: Floats, gene_covariance: Any) -> "Model":
        return cls(basis, terms, contrasts.T @ contrasts, *build_layout(basis, terms, gene_covariance))


class Batch(NamedTuple):
    """The first three have one entry a set, and the others follow `rows`. A failed fit is all NaN."""

    fit: Fit
    flat: NDArray[np.bool_]  # the genes differ by nothing that could be called a residual
    samples: Indices  # in which the set has a value; 0 if those cannot carry the fixed effects
    blups: Floats
    blup_se: Floats
    ranking: Indices  # reorders each set's genes by falling BLUP


def fit_sets(
    values: Floats, weights: Floats | None, rows: Indices, sizes: Indices, model: Model, with_genes: bool = True
) -> Batch:
    """`rows` lists the sets' rows of `values` and `weights` (genes, n), one set after another.

    Values are finite, even where their weight is 0: the collapsed fit of them is the exact fit's start.
    Without `with_genes`, the BLUPs are left unset.
    """
    layout, n = model.layout, model.layout.n_samples
    studentized = studentize(values, weights, model.basis) if layout.gene_covariance else values
    genes = rotate_genes(values, studentized, layout, model.bases)
    blups, blup_se = np.empty((2, len(rows)))
    ranking = np.empty_like(rows)

    def keep_genes(chunk: Chunk, fit: Fit, means: Floats, variances: Floats) -> None:
        places = chunk.places[chunk.present]
        blups[places] = (means + 0 * fit.criterion[:, None])[chunk.present]
        blup_se[places] = np.sqrt((variances * fit.residual_variance[:, None])[chunk.present].clip(0))
        ranking[places] = (chunk.places[:, :1] + np.argsort(np.where(chunk.present, -means, np.nan), stable=True))[
            chunk.present
        ]

    kernel = Kernel(collapsed.fit_chunk, chunk_width(collapsed.floats_per_set(layout)), layout, model.tested)

    def fit_chunk(chunk: Chunk) -> tuple[Fit, Minimum, NDArray[np.bool_]]:
        summary, members = summarise(genes, rows[chunk.places], chunk.present, layout, model.bases)
        flat = collapsed.is_flat(summary)
        summary.scatter_outside[flat] = np.nan  # its likelihood has no maximum
        fit, predictor, minimum = kernel(summary)
        if with_genes:
            keep_genes(chunk, fit, *predict(predictor, members))
        return fit, minimum, flat

    chunks = padded_chunks(sizes, np.arange(len(sizes)), lambda size: min(kernel.width, _SUMMARY_FLOATS // (size * n)))
    back = np.argsort(np.concatenate([chunk.sets for chunk in chunks]))
    fit, minimum, flat = jax.tree.map(lambda *leaves: np.concatenate(leaves)[back], *in_parallel(fit_chunk, chunks))
    batch = Batch(fit, flat, np.full(len(sizes), n), blups, blup_se, ranking)
    if weights is not None:
        uneven = np.logical_or.reduceat((weights != 1).any(axis=1)[rows], np.cumsum(sizes) - sizes)
        cells = (values, weights, studentized)
        _refit_with_weights(cells, rows, sizes, np.flatnonzero(uneven & ~flat), model, minimum, batch, keep_genes)
    return batch


def _refit_with_weights(
    cells: tuple[Floats, Floats, Floats],
    rows: Indices,
    sizes: Indices,
    chosen: Indices,
    model: Model,
    nearby: Minimum,
    batch: Batch,
    keep_genes: Callable[[Chunk, Fit, Floats, Floats], None],
) -> None:
    """Overwrites the chosen sets in `batch`."""
    layout, n = weighted.sample_layout(model.basis, model.terms, model.layout.widths), len(model.basis)
    kind, gene_columns = model.layout.gene_covariance, sum(term.effects[0].size for term in model.terms if term.by_gene)
    kernels = {
        size: Kernel(weighted.fit_chunk, chunk_width(n * (size * gene_columns + n)), layout, model.tested)
        for size in set(map(_bucket, sizes[chosen]))
    }

    def fit_chunk(chunk: Chunk) -> None:
        (values, level), (weights, _), (residuals, _) = (
            gather(each, rows[chunk.places], chunk.present) for each in cells
        )
        level = level.mean(axis=1)  # taken out for accuracy, and put back below
        shapes, loadings = np.full(values.shape, n**-0.5), values[:, :, :0]
        if kind == "eigen":
            root = covariance_root(residuals.reshape(-1, n)).reshape(values.shape)
            loadings = root if len(root[0]) >= n else principal_columns(root)[1]
        if kind == "studentized":
            shapes, loadings = residuals, np.ones_like(values[:, :, :1])

        observed = weights > 0
        seen = np.asarray(observed.any(axis=1))
        carried = np.linalg.eigvalsh((seen[:, None] * model.basis.T) @ model.basis)[:, 0] > 1e-10
        batch.samples[chunk.sets] = np.where(carried & (seen.sum(axis=1) > model.basis.shape[1]), seen.sum(axis=1), 0)
        scale = np.sqrt(np.mean(1 / np.where(observed, weights, 1), axis=(1, 2), where=observed))[:, None]
        starts = np.where(batch.samples[chunk.sets, None], scale * nearby.point[chunk.sets], np.nan)
        inputs = weighted.SetCells.stack(values - level[:, None, None], weights, shapes, loadings)
        fit, means, variances = kernels[values.shape[1]](inputs, starts, scale[:, None] * nearby.whitening[chunk.sets])
        fit = fit._replace(coefficients=fit.coefficients + level[:, None] * model.basis.sum(axis=0))
        for everyone, these in zip(batch.fit, fit, strict=True):
            everyone[chunk.sets] = these
        keep_genes(chunk, fit, means, variances)

    for _ in in_parallel(fit_chunk, padded_chunks(sizes, chosen, lambda size: kernels[size].width, _bucket)):
        pass


def _bucket(size: int) -> int:
    """Each padded size is compiled once, so there are few."""
    bucket = _SMALLEST_BUCKET
    while bucket < size:
        bucket *= _BUCKET_RATIO
    return bucket
