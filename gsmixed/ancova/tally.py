"""Counts how often permuted statistics reach the observed ones: set by set, and for step-down max-T."""

import numpy as np

from gsmixed.arrays import Floats, Indices


def count_max_t(draws: Floats, observed: Floats) -> Indices:
    """For each set, the draws (sets, draws) in which it or any set observed below it reaches its value."""
    order = np.argsort(observed, kind="stable")
    counts = np.empty(len(order), np.intp)
    running = np.fmax.accumulate(draws[order], axis=0)
    counts[order] = np.count_nonzero(running >= observed[order, None], axis=1)
    return counts


def step_down(counts: Indices, observed: Floats) -> Indices:
    """No set is more significant than one that was observed above it. Sets with no statistic come last."""
    order = np.lexsort((-counts, -observed))
    stepped = np.empty_like(counts)
    stepped[order] = np.maximum.accumulate(counts[order])
    return stepped
