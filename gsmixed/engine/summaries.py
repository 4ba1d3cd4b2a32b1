"""Reduces sets of any size to sufficient statistics of one shape.

This step runs in NumPy: it is the only one whose shapes follow the sets, and JAX would compile
it again for each.
"""

from typing import NamedTuple

import numpy as np
from jax import Array
from numpy.typing import NDArray

from gsmixed.engine.layout import Bases, Floats, Layout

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


def rotate_genes(values: Floats, layout: Layout, bases: Bases) -> Genes:
    """The work that is done once a gene, whatever sets it is in. `values` is (genes, n)."""
    profiles, loadings = (values @ bases.gene)[:, None], values[:, :0]
    if layout.gene_covariance is None:
        return Genes(profiles, loadings)
    standardised, to_studentized = _studentize(values, bases.mean[:, layout.n_fixed :])
    if layout.gene_covariance == "studentized":
        column = standardised @ (to_studentized @ bases.gene)
        return Genes(np.concatenate([profiles, column[:, None]], axis=1), loadings)
    centred = to_studentized - to_studentized.mean(axis=1, keepdims=True)
    root = np.linalg.qr(centred.T).R.T / np.sqrt(layout.n_samples - 1)
    return Genes(profiles, standardised @ root)


def _studentize(values: Floats, residual_basis: Floats) -> tuple[Floats, Floats]:
    """Two factors, (genes, n - p) and (n - p, n), whose product is the studentized residuals."""
    centred = values - values.mean(axis=1, keepdims=True)
    residuals = centred @ residual_basis
    spread = np.sqrt(np.einsum("ij,ij->i", residuals, residuals) / residuals.shape[1])
    spread[spread <= _NEGLIGIBLE * np.linalg.norm(centred, axis=1)] = np.inf
    one_minus_leverage = (residual_basis**2).sum(axis=1)
    one_minus_leverage[one_minus_leverage <= _NEGLIGIBLE] = np.inf
    return residuals / spread[:, None], residual_basis.T / np.sqrt(one_minus_leverage)


def summarise(
    genes: Genes, rows: NDArray[np.intp], present: NDArray[np.bool_], layout: Layout, bases: Bases
) -> tuple[Summary, Members]:
    """`rows` (sets, largest size) indexes `genes` where `present` is true."""
    d, q = layout.gene_to_mean.shape
    size = present.sum(axis=1).astype(float)
    profiles, mean = _centre(genes.profiles, rows, present)
    mean = np.sqrt(size)[:, None, None] * (mean @ bases.gene.T @ bases.mean)
    inside, outside = np.ascontiguousarray(profiles[..., :q]), profiles[..., q:]
    stacked = inside.reshape(*rows.shape, -1)
    channels = mean.shape[1]
    scatter = (stacked.mT @ stacked).reshape(-1, channels, q, channels, q).swapaxes(2, 3)

    eigenvalues, eigen_columns = _principal_columns(_centre(genes.loadings, rows, present)[0])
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


def _centre(values: Floats, rows: NDArray[np.intp], present: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The sets' rows of `values` less their mean, zero in the padding, and that mean."""
    members = values.reshape(len(values), -1).take(rows, axis=0)
    mean = (present / present.sum(axis=1, keepdims=True))[:, None] @ members
    members -= mean
    members[~present] = 0
    return members.reshape(rows.shape + values.shape[1:]), mean.reshape(len(rows), *values.shape[1:])


def _principal_columns(loadings: Floats) -> tuple[Floats, Floats]:
    """λ and √λ α of `loadings @ loadings.T`, from the smaller of its two Gram matrices."""
    _, size, rank = loadings.shape
    if rank <= size:
        eigenvalues, vectors = np.linalg.eigh(loadings.mT @ loadings)
        return eigenvalues.clip(0), loadings @ vectors
    eigenvalues, vectors = np.linalg.eigh(loadings @ loadings.mT)
    return eigenvalues.clip(0), vectors * np.sqrt(eigenvalues.clip(0))[:, None]
