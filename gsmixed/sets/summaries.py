"""Reduces sets of any size to sufficient statistics of one shape."""

from typing import NamedTuple

import numpy as np

from gsmixed.batch.namespaces import Array, namespace, segment_sum
from gsmixed.engine.linalg import dot, transform
from gsmixed.sets.design import GeneSpace

_NEGLIGIBLE = 1e-10


class Scatter(NamedTuple):
    """Of each set's genes about their mean profile."""

    size: Array
    dense: Array  # (sets, d, d)
    classes: Array  # (sets, classes) sums of squares; NaN if the genes are copies of each other
    eigenvalues: Array  # (sets, r) of the centred covariance between genes; r = 0 without the eigenvector term
    eigen_scores: Array  # (sets, r, d) the genes' coordinates, summed with weights √λ α


class Members(NamedTuple):
    """The genes of a stack of sets, centred within each and padded with zeros."""

    coordinates: Array  # (sets, genes, d)
    eigen_columns: Array  # (sets, genes, r) √λ α


def split(profiles: Array, space: GeneSpace) -> Array:
    """(..., n) profiles as their d dense coordinates, followed by their sum of squares in each class."""
    xp, coordinates = namespace(profiles, space.basis), transform(profiles, space.basis)
    rest = profiles - transform(coordinates, space.basis.T)
    squares = dot(rest, rest)[..., None]
    if not space.classes.size:
        return xp.concatenate([coordinates, squares], axis=-1)
    by_class = transform(segment_sum(rest * space.along_level, space.codes, len(space.classes)) ** 2, space.classes)
    return xp.concatenate([coordinates, by_class, squares - by_class.sum(-1, keepdims=True)], axis=-1)


def summarise(genes: Array, mean: Array, loadings: Array, present: Array, d: int) -> tuple[Scatter, Members]:
    """From the `split` genes (sets, genes, ...) and mean profile, and the genes' centred `loadings`.

    Genes that are not `present` are zero.
    """
    xp, size = namespace(genes), present.sum(1, dtype=float)
    coordinates = (genes[..., :d] - mean[:, None, :d]) * present[..., None]
    about_zero = genes[..., d:].sum(1)
    classes = xp.maximum(about_zero - size[:, None] * mean[:, d:], 0)
    dense = coordinates.mT @ coordinates
    noise = 1e-12 * about_zero[:, -1:] + 1e-24 * (dense[:, 0, :1] + size[:, None] * mean[:, :1] ** 2)
    eigenvalues, eigen_columns = principal_columns(loadings)
    classes = xp.where(classes[:, -1:] > noise, classes, np.nan)  # else the likelihood has no maximum
    scatter = Scatter(size, dense, classes, eigenvalues, eigen_columns.mT @ coordinates)
    return scatter, Members(coordinates, eigen_columns)


def principal_columns(loadings: Array) -> tuple[Array, Array]:
    """λ and √λ α of `loadings @ loadings.T`, from the smaller of its two Gram matrices."""
    xp, (_, size, rank) = namespace(loadings), loadings.shape
    if rank == 0:
        return loadings[:, 0], loadings
    if rank <= size:
        eigenvalues, vectors = xp.linalg.eigh(loadings.mT @ loadings)
        return xp.maximum(eigenvalues, 0), loadings @ vectors
    eigenvalues, vectors = xp.linalg.eigh(loadings @ loadings.mT)
    return xp.maximum(eigenvalues, 0), vectors * xp.sqrt(xp.maximum(eigenvalues, 0))[:, None]


def studentized(residuals: Array, leverage: Array, df: Array, scale: Array) -> Array:
    """(genes, n) residuals over their own standard errors; 0 where a cell or a gene is fitted exactly.

    `scale` is each gene's, below which a residual is rounding error.
    """
    xp = namespace(residuals)
    spread = xp.sqrt(dot(residuals, residuals) / xp.maximum(df, 1))
    spread = xp.where(spread > _NEGLIGIBLE * scale, spread, np.inf)
    return residuals / spread[:, None] / xp.sqrt(xp.where(1 - leverage > _NEGLIGIBLE, 1 - leverage, np.inf))


def covariance_root(residuals: Array) -> Array:
    """(..., genes, n), whose products are the covariances between genes."""
    return (residuals - residuals.mean(-1, keepdims=True)) / np.sqrt(residuals.shape[-1] - 1)
