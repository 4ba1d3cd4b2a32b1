"""Random terms, and the parameters of their covariances.

A term's covariance, relative to σ², is linear in its *variances*: its coordinates in an orthonormal basis of
the symmetric matrices. The optimiser's *parameters* are those of its symmetric square root. Every value is
allowed, so a zero variance is an ordinary optimum. Unlike a Cholesky factor, this root favours no column and
leaves the Hessian regular when several variances are zero.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.namespaces import Array, namespace
from gsmixed.engine.linalg import combine, flat, matvec, symmetric_eigen, transform


class RandomTerm(NamedTuple):
    """k effects with an unstructured covariance, drawn independently for each level and each copy."""

    codes: Indices  # (n,) each observation's level
    effects: Floats  # (n, copies, k)

    @property
    def levels(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def width(self) -> int:
        return self.effects.shape[2]

    @property
    def n_effects(self) -> int:
        return self.levels * self.effects[0].size

    @property
    def columns(self) -> Floats:
        """(n, levels × copies, k)"""
        indicators = self.codes[:, None] == np.arange(self.levels)
        return (indicators[:, :, None, None] * self.effects[:, None]).reshape(len(self.codes), -1, self.width)


def parameter_counts(widths: Sequence[int]) -> list[int]:
    return [width * (width + 1) // 2 for width in widths]


def effect_patterns(shapes: Sequence[tuple[int, int]]) -> Floats:
    """(variances, effects, effects): what each variance adds to the covariance of the effects.

    `shapes` has each term's width and number of draws. Effects are ordered by term, by draw, then by column.
    """
    size = sum(width * draws for width, draws in shapes)
    patterns, start = [], 0
    for width, draws in shapes:
        own = slice(start, start := start + width * draws)
        for matrix in _symmetric_basis(width):
            patterns.append(np.zeros((size, size)))
            patterns[-1][own, own] = np.kron(np.eye(draws), matrix)
    return np.reshape(patterns, (len(patterns), size, size))


def term_matrices(coordinates: Array, widths: Sequence[int]) -> list[Array]:
    """Each term's (problems, k, k) root from the parameters, or its covariance from the variances."""
    ends = np.cumsum(parameter_counts(widths))
    parts = [coordinates[..., end - count : end] for end, count in zip(ends, parameter_counts(widths), strict=True)]
    return [combine(part, _symmetric_basis(width)) for part, width in zip(parts, widths, strict=True)]


def variances_of(parameters: Array, widths: tuple[int, ...]) -> Array:
    return matvec(combine(parameters, squaring(widths)), parameters)


def parameters_of(variances: Array, widths: Sequence[int], floor: Array) -> Array:
    """After raising each term's eigenvalues to `floor` (problems,): at zero, a root has no slope to follow."""
    xp, parts = namespace(variances), []
    for covariance in term_matrices(variances, widths):
        values, vectors = symmetric_eigen(covariance)
        root = (vectors * xp.sqrt(xp.maximum(values, floor[..., None]))[..., None, :]) @ vectors.mT
        parts.append(transform(flat(root), flat(_symmetric_basis(root.shape[-1])).T))
    return xp.concatenate(parts, axis=-1)


@lru_cache(64)
def squaring(widths: tuple[int, ...]) -> Floats:
    """The symmetric (k, k, k) tensor T for which variance a is Σ T[a, b, c] θ[b] θ[c]."""
    patterns = effect_patterns([(width, 1) for width in widths])
    return np.asarray(np.einsum("abij,cji->abc", patterns[:, None] @ patterns, patterns))


@lru_cache(64)
def identity_coordinates(widths: tuple[int, ...]) -> Floats:
    """The parameters, and the variances, at which each term's covariance is I."""
    return np.concatenate([np.einsum("aii->a", _symmetric_basis(width)) for width in widths])


@lru_cache(64)
def _symmetric_basis(width: int) -> Floats:
    rows, columns = np.triu_indices(width)
    basis, index = np.zeros((len(rows), width, width)), np.arange(len(rows))
    basis[index, rows, columns] = basis[index, columns, rows] = np.where(rows == columns, 1, 0.5**0.5)
    return basis
