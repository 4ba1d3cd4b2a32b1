"""What all sets of a batch share: the model's terms, arranged for the mean profile and for the genes' scatter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from gsmixed.arrays import RANK_TOLERANCE, Floats, Indices, new_directions
from gsmixed.batch.namespaces import pytree, segment_sum
from gsmixed.engine.covariance import RandomTerm, effect_patterns
from gsmixed.engine.design import Design, arrange
from gsmixed.engine.linalg import flat

GeneCovariance = Literal["eigen", "studentized"] | None


class SetTerms(NamedTuple):
    """The parameters are the gene covariance term's, if there is one, then these terms', then the array term's."""

    own: Sequence[RandomTerm]  # a gene's own trajectory, each of one level
    nested: Sequence[RandomTerm]  # drawn anew for each gene and level, as for gene:subject
    shared: Sequence[RandomTerm]  # by all genes. The parameters stand for m times their covariance

    def widths(self, gene_covariance: GeneCovariance) -> tuple[int, ...]:
        return (*[1] * bool(gene_covariance), *(term.width for terms in self for term in terms), 1)


class GeneSpace(NamedTuple):
    """Splits a gene's covariance into a dense part, and *classes* of directions in which it is a multiple of I.

    The dense part's first axis is the constant. Levels of the largest nested term fall in one class if they have
    as many samples. The last class holds the directions that no term reaches.
    """

    basis: Floats  # (n, d) orthonormal
    patterns: Floats  # (variances, d, d)
    codes: Indices  # (n,) the levels
    along_level: Floats  # (n,) of length 1 in each level
    classes: Floats  # (levels, classes - 1) 1 or 0
    class_sizes: Floats  # (classes,) their dimensions
    class_patterns: Floats  # (variances, classes)


@pytree
@dataclass(frozen=True)
class SetDesign:
    mean: Design  # of the mean profile, without the genes' own terms, which the fixed columns absorb
    genes: GeneSpace
    own_patterns: Floats  # (variances, p, p) of those terms, on the fixed coefficients
    level_moments: Floats  # least squares from a covariance over the first axes to the first term's variances
    widths: tuple[int, ...] = field(metadata={"static": True})
    eigen: bool = field(metadata={"static": True})

    @property
    def floats_per_set(self) -> int:
        return max(self.mean.floats_per_problem, self.genes.patterns.size, 2 * len(self.widths) ** 2)


def collapses(fixed: Floats, terms: SetTerms, gene_covariance: GeneCovariance) -> bool:
    """Whether complete data reduce to a mean profile and a scatter."""
    return gene_covariance != "studentized" and not new_directions(fixed, columns_of(terms.own, len(fixed))).size


def arrange_sets(fixed: Floats, terms: SetTerms, eigen: bool) -> SetDesign:
    """`fixed` is an orthonormal (n, p) basis that spans the constant and the genes' own terms."""
    n, first = len(fixed), terms.own[0]
    genes = gene_space(terms, n)
    partners = genes.basis[:, : 1 + new_directions(genes.basis[:, :1], columns_of([first], n)).shape[1]]
    return SetDesign(
        mean=arrange(fixed, [*terms.nested, *terms.shared]),
        genes=genes,
        own_patterns=_patterns(fixed, terms.own),
        level_moments=np.linalg.pinv(flat(_patterns(partners, [first])), rtol=RANK_TOLERANCE),
        widths=terms.widths("eigen" if eigen else None),
        eigen=eigen,
    )


def gene_space(terms: SetTerms, n: int) -> GeneSpace:
    by_gene = [*terms.own, *terms.nested]
    intercepts = [term for term in terms.nested if term.effects[0].size == 1 and np.ptp(term.effects) < 1e-9]
    largest = max(intercepts, key=lambda term: term.levels, default=None)
    basis = np.full((n, 1), n**-0.5)
    for group in (by_gene[:1], [term for term in by_gene[1:] if term is not largest]):
        basis = np.hstack([basis, new_directions(basis, columns_of(group, n))])
    if largest is None:
        patterns, outside = _patterns(basis, by_gene), np.array([n - basis.shape[1]], float)
        return GeneSpace(
            basis, patterns, np.zeros(n, np.intp), np.zeros(n), np.zeros((1, 0)), outside, np.zeros((len(patterns), 1))
        )

    codes, samples = largest.codes, np.bincount(largest.codes)
    counts, of_level = np.unique(samples, return_inverse=True)
    level_means = (segment_sum(basis.T, codes, largest.levels) / samples).T[codes]
    # The dense part takes in each class's share of itself, so that the term maps it into itself.
    shares = [
        new_directions(basis[:, :0], _cleaned(level_means * (of_level[codes] == c)[:, None]))
        for c in range(len(counts))
    ]
    class_sizes = list(np.bincount(of_level) - [share.shape[1] for share in shares])
    basis = np.hstack([basis, new_directions(basis, np.hstack(shares))])
    class_sizes.append(n - basis.shape[1] - sum(class_sizes))
    is_largest = np.concatenate([np.full(len(effect_patterns([(t.width, 1)])), t is largest) for t in by_gene])
    return GeneSpace(
        basis,
        _patterns(basis, by_gene),
        codes,
        np.asarray(samples[codes] ** -0.5, float),
        np.eye(len(counts), dtype=float)[of_level],
        np.array(class_sizes, float),
        np.outer(is_largest, np.append(counts * largest.effects.flat[0] ** 2, 0)),
    )


def columns_of(terms: Sequence[RandomTerm], n: int) -> Floats:
    """(n, effects), in the order of `effect_patterns`."""
    return np.hstack([np.empty((n, 0)), *(term.columns.reshape(n, -1) for term in terms)])


def _patterns(basis: Floats, terms: Sequence[RandomTerm]) -> Floats:
    """(variances, d, d): what each adds to the covariance of the coordinates in `basis`."""
    parts = []
    for term in terms:
        by_level = segment_sum(basis.T[:, None, None] * term.effects.transpose(2, 1, 0), term.codes, term.levels)
        coordinates = flat(by_level).swapaxes(0, 1)  # (k, d, draws)
        pairs = coordinates[:, None] @ coordinates.mT
        parts.append(np.tensordot(effect_patterns([(term.width, 1)]), pairs))
    return np.concatenate(parts)


def _cleaned(columns: Floats) -> Floats:
    """Without those that are only rounding error."""
    return columns[:, np.linalg.norm(columns, axis=0) > RANK_TOLERANCE]
