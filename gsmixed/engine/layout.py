"""What all sets of a batch share: the model's columns, reduced to the two spaces that they span.

With n samples and p fixed effects, the *gene space* (q dimensions, the constant first) holds the
columns that vary by gene, and the *mean space* (d dimensions, the fixed effects first) holds
all of the model's columns. Outside these spaces the data enter only as sums of squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import RANK_TOLERANCE, Floats, new_directions

GeneCovariance = Literal["eigen", "studentized"] | None


class RandomTerm(NamedTuple):
    """k effects with an unstructured covariance, drawn independently for each level and each copy."""

    codes: NDArray[np.intp]  # (n,) each sample's level
    effects: Floats  # (n, copies, k)
    by_gene: bool = False  # drawn anew for each gene, or shared by all
    in_blup: bool = False  # part of a gene's own trajectory

    @property
    def levels(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def columns(self) -> Floats:
        """(n, levels × copies, k)"""
        indicators = self.codes[:, None] == np.arange(self.levels)
        return (indicators[:, :, None, None] * self.effects[:, None]).reshape(
            len(self.codes), -1, self.effects.shape[2]
        )


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Layout:
    """A term's pattern, (k, k, dim, dim), turns its covariance into one over a space's axes."""

    gene_patterns: tuple[Floats, ...]  # the terms that vary by gene, which come first
    mean_patterns: tuple[Floats, ...]  # all terms
    gene_to_mean: Floats  # (d, q)
    gene_moments: Floats  # least squares from a (q, q) covariance to the terms' covariances
    mean_moments: Floats  # the same for shared terms, from the mean's (d - p, d - p) residual square
    level_partners: Floats  # (q, q) projects on the constant and the first term, which may correlate
    in_blup: tuple[bool, ...] = field(metadata={"static": True})
    n_samples: int = field(metadata={"static": True})
    n_fixed: int = field(metadata={"static": True})
    gene_covariance: GeneCovariance = field(metadata={"static": True})

    @property
    def widths(self) -> tuple[int, ...]:
        """Effects per level of each term, then of the array term and the gene covariance term."""
        scalars = (1,) if self.gene_covariance is None else (1, 1)
        return (*(pattern.shape[0] for pattern in self.mean_patterns), *scalars)


class Bases(NamedTuple):
    """Two orthonormal (n, n) bases whose leading columns span the gene and the mean space."""

    gene: Floats
    mean: Floats


def build_layout(fixed: Floats, terms: Sequence[RandomTerm], gene_covariance: GeneCovariance) -> tuple[Layout, Bases]:
    """`fixed` is an orthonormal (n, p) basis that spans the constant. Gene terms come first."""
    n, p = fixed.shape
    gene_terms = [term for term in terms if term.by_gene]
    gene_basis, q = _complete(np.full((n, 1), n**-0.5), gene_terms)
    mean_basis, d = _complete(fixed, terms)
    gene_patterns = [_pattern(gene_basis[:, :q], term) for term in gene_terms]
    mean_patterns = [_pattern(mean_basis[:, :d], term) for term in terms]
    shared_patterns = [pattern[..., p:, p:] for pattern in mean_patterns[len(gene_terms) :]]
    first_term = new_directions(gene_basis[:, :1], gene_terms[0].columns.reshape(n, -1))
    partners = gene_basis[:, :q].T @ np.hstack([gene_basis[:, :1], first_term])
    layout = Layout(
        gene_patterns=tuple(gene_patterns),
        mean_patterns=tuple(mean_patterns),
        gene_to_mean=mean_basis[:, :d].T @ gene_basis[:, :q],
        gene_moments=_least_squares(gene_patterns, q),
        mean_moments=_least_squares(shared_patterns, d - p),
        level_partners=partners @ partners.T,
        in_blup=tuple(term.in_blup for term in gene_terms),
        n_samples=n,
        n_fixed=p,
        gene_covariance=gene_covariance,
    )
    return layout, Bases(gene_basis, mean_basis)


def _complete(first: Floats, terms: Sequence[RandomTerm]) -> tuple[Floats, int]:
    """An (n, n) basis that starts with `first`, and how many of its columns span the terms too."""
    n = len(first)
    columns = np.hstack([first, *(term.columns.reshape(n, -1) for term in terms)])
    inside = np.hstack([first, new_directions(first, columns)])
    outside = np.linalg.qr(inside, mode="complete").Q[:, inside.shape[1] :]
    return np.hstack([inside, outside]), inside.shape[1]


def _pattern(basis: Floats, term: RandomTerm) -> Floats:
    coordinates = basis.T @ term.columns.transpose(2, 0, 1)  # (k, dim, levels)
    return coordinates[:, None] @ coordinates.mT[None]


def _least_squares(patterns: Sequence[Floats], dim: int) -> Floats:
    rows = [pattern.reshape(len(pattern) ** 2, dim * dim) for pattern in patterns]
    stacked = np.vstack([np.empty((0, dim * dim)), *rows])
    return np.asarray(np.linalg.pinv(stacked.T, rtol=RANK_TOLERANCE), float)
