"""Groups significant sets that share genes and move alike, so that a long list reads as a few themes."""

import numpy as np
import pandas as pd

from gsmixed.batch.profiles import membership_matrix
from gsmixed.errors import InputError
from gsmixed.methods.responses import Responses

OVERLAP = 0.2
_ALIKE = 0.5  # the least cosine between two sets' effects over time


def group_into_themes(responses: Responses, ranked: pd.Index, overlap: float = OVERLAP) -> pd.Series:
    """Going down the ranking, a set leads a new theme unless it can join one.

    It can if it moves as the leader does, and they share two or more genes, and `overlap` of the smaller one's.
    Of several such leaders, it joins the one whose genes are most like its own.
    """
    if not 0 < overlap <= 1:
        raise InputError(f"overlap cannot be {overlap!r}. Give a fraction, such as 0.5.")
    membership = responses.membership
    places = membership.names.get_indexer(ranked)
    members = membership_matrix(membership.rows, membership.sizes, len(membership.genes))[places]
    by_gene, sizes = members.T.tocsr(), membership.sizes[places]
    directions, effects = responses.directions[places], np.nan_to_num(responses.effects[places])
    shapes = effects / np.linalg.norm(effects, axis=1, keepdims=True).clip(np.finfo(float).tiny)

    leaders, likeness = np.arange(len(places)), np.zeros(len(places))
    for leader in range(len(places)):
        if leaders[leader] != leader:
            continue
        genes = members.indices[members.indptr[leader] : members.indptr[leader + 1]]
        shared = np.bincount(by_gene[genes].indices, minlength=len(places))
        smaller, jaccard = np.minimum(sizes, sizes[leader]), shared / (sizes + sizes[leader] - shared)
        joins = (shared >= np.maximum(overlap * smaller, np.minimum(smaller, 2))) & (jaccard > likeness)
        joins &= (directions == directions[leader]) & ((shapes @ shapes[leader] >= _ALIKE) | (directions == 0))
        joins[: leader + 1] = False
        leaders[joins], likeness[joins] = leader, jaccard[joins]
    return pd.Series(ranked[leaders], ranked, name="theme")
