"""Groups significant sets that share many genes, so that a long list reads as a few themes."""

import numpy as np
import pandas as pd

from gsmixed.batch.profiles import membership_matrix
from gsmixed.errors import InputError
from gsmixed.methods.membership import Membership


def group_by_overlap(membership: Membership, ranked: pd.Index, overlap: float) -> pd.Series:
    """The best set left starts a theme, and takes each set that it overlaps, by this share of the smaller.

    The theme then also takes each set that has this share of its genes among those of all its members.
    """
    if not 0 < overlap <= 1:
        raise InputError(f"overlap cannot be {overlap!r}. Give a fraction, such as 0.5.")
    places = membership.names.get_indexer(ranked)
    members = membership_matrix(membership.rows, membership.sizes, len(membership.genes))[places]
    by_gene, sizes = members.T.tocsr(), membership.sizes[places]
    leaders = np.full(len(places), -1)

    def shared_with(sets: "np.typing.NDArray[np.intp]") -> "np.typing.NDArray[np.intp]":
        return np.bincount(by_gene[np.unique(members[sets].indices)].indices, minlength=len(places))

    for leader in range(len(places)):
        if leaders[leader] < 0:
            near = (leaders < 0) & (shared_with(np.array([leader])) >= overlap * np.minimum(sizes, sizes[leader]))
            core = np.flatnonzero(near & (sizes <= 5 * sizes[leader]))  # a far larger set would bring in everything
            leaders[near | ((leaders < 0) & (shared_with(core) >= overlap * sizes))] = leader
    return pd.Series(ranked[leaders], ranked, name="theme")
