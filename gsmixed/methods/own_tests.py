"""Each gene's own test, and what those say of a set: which genes respond, which stand out, and whether they cancel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.profiles import membership_matrix
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.methods.membership import Membership
from gsmixed.methods.mixed_fit import Outcome
from gsmixed.sets.gene_scores import GeneScores

FALSE_DISCOVERIES = 0.05  # the rate within a set
_STANDING_OUT = 2.0  # times the mean size of effect among a set's genes
_FEWEST_RESPONDING = 0.1  # of a set's genes
_MOST_CANCELLED, _MOST_CANCELLED_IF_FOUND = 1 / 3, 2 / 3  # as when they move apart five to one, and two to one


def gene_outcomes(hypothesis: Hypothesis, scores: GeneScores) -> Outcome:
    """The robust test of each gene on its own."""
    f, df_num, df = scores.tests()
    unit = np.where(scores.information > 0, scores.information, np.nan) * scores.scale
    variance = np.einsum("gkf,gkf->g", scores.unit_scores, scores.unit_scores) / unit**2
    return Outcome.of(hypothesis, scores.scores[:, 0] / unit, variance, f, df_num, df)


class Responders(NamedTuple):
    genes: Outcome  # one entry for each of the membership's genes
    drivers: Indices  # places in `Membership.rows`: one set after another, and in each the largest effect first
    n_drivers: Indices
    n_responding: Indices
    cancelled: Floats  # the share of the responding genes' movement that their mean loses
    apart: NDArray[np.bool_]  # whether that is enough for the mean to mislead


def responders(
    hypothesis: Hypothesis, scores: GeneScores, membership: Membership, of_means: Outcome, divisors: Floats
) -> Responders:
    """A gene responds if its test survives adjustment in the set. A driver also has twice the set's usual effect.

    That is before the genes were scaled by `divisors`, since scaling makes all strong responses alike.
    """
    genes, count = gene_outcomes(hypothesis, scores), len(membership.sizes)
    places, owners = _discoveries(genes.pvalue, membership)
    rows = membership.rows[places]
    effects = scores.scores / np.where(scores.information > 0, scores.information, np.inf)[:, None]
    sizes = np.linalg.norm(effects, axis=1)

    n_responding = np.bincount(owners, minlength=count)
    responding = membership_matrix(rows, n_responding, len(effects))
    movement = np.where(n_responding > 0, responding @ sizes, np.nan)
    cancelled = np.nan_to_num(1 - np.linalg.norm(responding @ effects, axis=1) / movement).round(12).clip(0)
    most = np.where(of_means.pvalue <= FALSE_DISCOVERIES, _MOST_CANCELLED_IF_FOUND, _MOST_CANCELLED)
    apart = (cancelled > most) & (n_responding >= _FEWEST_RESPONDING * membership.sizes)

    members = membership_matrix(membership.rows, membership.sizes, len(effects))
    f = genes.stat**2 if effects.shape[1] == 1 else genes.stat
    sizes = sizes * divisors
    beyond_noise = sizes * np.sqrt(1 - 1 / np.fmax(f, 1))
    usual = (members @ beyond_noise) / membership.sizes
    beyond = np.flatnonzero(beyond_noise[rows] > _STANDING_OUT * usual[owners])
    drivers = places[beyond[np.lexsort((-sizes[rows[beyond]], owners[beyond]))]]
    return Responders(genes, drivers, np.bincount(owners[beyond], minlength=count), n_responding, cancelled, apart)


def _discoveries(pvalues: Floats, membership: Membership) -> tuple[Indices, Indices]:
    """The places in `membership.rows` that Benjamini and Hochberg's rule selects within each set, and their sets."""
    places = np.flatnonzero((pvalues <= FALSE_DISCOVERIES)[membership.rows])
    counts = np.diff(np.searchsorted(places, membership.starts), append=len(places))
    owners = np.repeat(np.arange(len(counts)), counts)
    order = np.argsort(owners * len(pvalues) + np.argsort(np.argsort(pvalues))[membership.rows[places]])
    places, ranks = places[order], np.arange(1, len(places) + 1) - (counts.cumsum() - counts)[owners]
    passes = pvalues[membership.rows[places]] * membership.sizes[owners] <= FALSE_DISCOVERIES * ranks
    last = np.zeros(len(counts), np.intp)
    np.maximum.at(last, owners[passes], ranks[passes])
    return places[ranks <= last[owners]], owners[ranks <= last[owners]]
