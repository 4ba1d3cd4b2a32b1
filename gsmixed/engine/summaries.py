"""Reduces sets of any size to sufficient statistics of one shape.

This step runs in NumPy: it is the only one whose shapes follow the sets, and JAX would compile
it again for each.
"""

from typing import NamedTuple

import numpy as np
from jax import Array
from numpy.typing import NDArray

from gsmixed.arrays import Floats
from gsmixed.batch.chunks import gather
from gsmixed.engine.layout import Bases, Layout
from gsmixed.least_squares import fit_genes

_NEGLIGIBLE = 1e-10


class Summary(NamedTuple):
    """One set, or a stack of them.

    The c channels are the response and, with the studentized term, that term's column.
    """

    size: Array
    mean: Array  # (c, d) √m times the mean profile, in the mean space
    mean_outside: Array  # (c, c) its cross-products outside that space
    scatter: Array  # (c, c, q, q) cross-products of the genes about their mean, in the gene space
    scatter_outside: Array  # (c, c)
    eigenvalues: Array  # (r,) of the centred gene covariance; r = 0 without the eigenvector term
    eigen_scores: Array  # (r, q) the genes' profiles, summed with weights √λ α


class Genes(NamedTuple):
    """All genes in the gene basis, (genes, c, n), and a root of their covariance, (genes, r)."""

    profiles: Floats
    loadings: Floats


class Members(NamedTuple):
    """The genes of a stack of sets, centred within each and padded with zeros."""

    profiles: Floats  # (sets, genes, c, q)
    eigen_columns: Floats  # (sets, genes, up to r) √λ α


def studentize(values: Floats, weights: Floats | None, basis: Floats) -> Floats:
    """Each gene's residuals over their own standard errors; 0 where a cell is missing or fitted exactly."""
    fits = fit_genes(values, weights, basis)
    observed = len(basis) if weights is None else np.count_nonzero(weights, axis=1)
    spread = np.sqrt(fits.rss / np.maximum(observed - fits.rank, 1))
    spread[spread <= _NEGLIGIBLE * np.ptp(values, axis=1) * (1 if weights is None else weights.max(1) ** 0.5)] = np.inf
    free = 1 - (fits.leverage[:1] if weights is None else fits.leverage)
    return np.asarray(fits.residuals / spread[:, None] / np.sqrt(np.where(free > _NEGLIGIBLE, free, np.inf)))


def covariance_root(studentized: Floats) -> Floats:
    """(genes, n), whose products are the covariances between genes."""
    return np.asarray((studentized - studentized.mean(axis=1, keepdims=True)) / np.sqrt(studentized.shape[1] - 1))


def rotate_genes(values: Floats, studentized: Floats, layout: Layout, bases: Bases) -> Genes:
    """The work that is done once a gene, whatever sets it is in. Both inputs are (genes, n)."""
    profiles, loadings = (values @ bases.gene)[:, None], values[:, :0]
    if layout.gene_covariance == "studentized":
        profiles = np.concatenate([profiles, (studentized @ bases.gene)[:, None]], axis=1)
    if layout.gene_covariance == "eigen":  # with complete data, the root has only n - p dimensions
        residual_basis = bases.mean[:, layout.n_fixed :]
        free = np.maximum((residual_basis**2).sum(axis=1), _NEGLIGIBLE)
        spanning = covariance_root(residual_basis.T / np.sqrt(free))
        loadings = covariance_root(studentized) @ np.linalg.qr(spanning.T).Q
    return Genes(profiles, loadings)


def summarise(
    genes: Genes, rows: NDArray[np.intp], present: NDArray[np.bool_], layout: Layout, bases: Bases
) -> tuple[Summary, Members]:
    """`rows` (sets, largest size) indexes `genes` where `present` is true."""
    d, q = layout.gene_to_mean.shape
    size = present.sum(axis=1).astype(float)
    profiles, mean = gather(genes.profiles, rows, present, centre=True)
    mean = np.sqrt(size)[:, None, None] * (mean @ bases.gene.T @ bases.mean)
    inside, outside = np.ascontiguousarray(profiles[..., :q]), profiles[..., q:]
    stacked = inside.reshape(*rows.shape, -1)
    channels = mean.shape[1]
    scatter = (stacked.mT @ stacked).reshape(-1, channels, q, channels, q).swapaxes(2, 3)

    eigenvalues, eigen_columns = principal_columns(gather(genes.loadings, rows, present, centre=True)[0])
    padding = ((0, 0), (0, genes.loadings.shape[1] - eigenvalues.shape[1]))
    summary = (
        size,
        mean[..., :d],
        mean[..., d:] @ mean[..., d:].mT,
        scatter,
        np.einsum("sgai,sgbi->sab", outside, outside),
        np.pad(eigenvalues, padding),
        np.pad(eigen_columns.mT @ inside[:, :, 0], (*padding, (0, 0))),
    )
    return Summary._make(summary), Members(inside, eigen_columns)


def principal_columns(loadings: Floats) -> tuple[Floats, Floats]:
    """λ and √λ α of `loadings @ loadings.T`, from the smaller of its two Gram matrices."""
    _, size, rank = loadings.shape
    if rank <= size:
        eigenvalues, vectors = np.linalg.eigh(loadings.mT @ loadings)
        return eigenvalues.clip(0), loadings @ vectors
    eigenvalues, vectors = np.linalg.eigh(loadings @ loadings.mT)
    return eigenvalues.clip(0), vectors * np.sqrt(eigenvalues.clip(0))[:, None]
