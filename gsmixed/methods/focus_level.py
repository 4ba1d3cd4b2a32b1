"""The focus level procedure of Goeman and Mansmann (2008), which controls the family-wise error on nested sets.

The hierarchy is inclusion among the measured genes, since that is what makes one null hypothesis imply
another. Sets are bit masks of genes here.
"""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.profiles import membership_matrix
from gsmixed.errors import InputError
from gsmixed.methods.membership import Membership
from gsmixed.methods.multiplicity import adjust_pvalues
from gsmixed.methods.result import as_list

DEFAULT_UNIONS, MAX_UNIONS = 64, 4096  # of a focus set's subsets
_BLOCK = 512


def focus_level(
    membership: Membership, pvalues: Floats, test: Callable[[Indices, Indices], Floats], focus: Sequence[str] | None
) -> pd.DataFrame:
    """`test` gives the p-values of further sets, from their rows and sizes."""
    rows = np.split(membership.rows, membership.starts[1:])
    masks = [sum(1 << row for row in genes.tolist()) for genes in rows]
    subsets = _subsets(membership)
    families = _families(membership, masks, subsets, focus)
    known = dict(zip(masks, np.nan_to_num(pvalues, nan=1.0).tolist(), strict=True))

    # A family whose top cannot be rejected at any level needs no further test.
    hopeful = adjust_pvalues(np.array([known[masks[top]] for top in families]), "holm") < 1
    wanted = [unions for unions, hope in zip(families.values(), hopeful, strict=True) if hope]
    untested = list(set().union(*wanted) - known.keys())
    for start in range(0, len(untested), 40 * _BLOCK):
        batch = untested[start : start + 40 * _BLOCK]
        genes = [_rows_of(mask) for mask in batch]
        found = test(np.concatenate(genes), np.array(list(map(len, genes))))
        known.update(zip(batch, np.nan_to_num(found, nan=1.0).tolist(), strict=True))

    # Closed testing within a family: a set falls only with every union that holds it.
    local = [
        {
            member: max(
                known.get(union, known[masks[top]]) for union in unions if union & masks[member] == masks[member]
            )
            for member in subsets[top].tolist()
        }
        for top, unions in families.items()
    ]
    # Holm between families: each that falls entirely passes its share of the level to the rest.
    complete = np.sort([max(family.values()) for family in local])
    released_at = np.r_[0, adjust_pvalues(complete, "holm")]
    members = np.fromiter(chain.from_iterable(local), np.intp)
    levels = np.fromiter(chain.from_iterable(family.values() for family in local), float)
    fallen = np.searchsorted(complete, levels)
    own = np.ones(len(masks))
    np.minimum.at(own, members, np.maximum(released_at[fallen], levels * (len(local) - fallen)))

    position = np.full(len(masks), "above", object)
    position[members], position[list(families)] = "below", "focus"
    adjusted = np.array([own[below].min() for below in subsets]) + 0 * pvalues  # a set falls with any subset
    columns = {"pvalue": pvalues, "padj": adjusted, "position": position, "description": membership.descriptions}
    return pd.DataFrame(columns, membership.names)


def _subsets(membership: Membership) -> list[Indices]:
    """For each set, those within it, itself included, from the smallest."""
    matrix = membership_matrix(membership.rows, membership.sizes, len(membership.genes))
    transposed, subsets = matrix.T.tocsr(), []
    for start in range(0, matrix.shape[0], _BLOCK):
        for shared in (matrix[start : start + _BLOCK] @ transposed).toarray():
            inside = np.flatnonzero(shared == membership.sizes)
            subsets.append(inside[np.argsort(membership.sizes[inside], kind="stable")])
    return subsets


def _families(
    membership: Membership, masks: list[int], subsets: list[Indices], focus: Sequence[str] | None
) -> dict[int, set[int]]:
    """Each focus set, and all unions of its subsets. Sets that `focus` does not reach get the default."""

    def unions_within(top: int, most: int) -> set[int] | None:
        unions: set[int] = set()
        for member in subsets[top].tolist():
            if masks[member] not in unions:
                unions |= {masks[member], *(union | masks[member] for union in unions)}
            if len(unions) > most:
                return None
        return unions

    families = {}
    for name in () if focus is None else as_list(focus):
        top = membership.place(name)
        if (unions := unions_within(top, MAX_UNIONS)) is None:
            raise InputError(f"The subsets of {name!r} have over {MAX_UNIONS:,} unions. Choose smaller focus sets.")
        families[top] = unions
    reached = (
        np.array([np.isin(below, list(families)).any() for below in subsets])
        if families
        else np.zeros(len(masks), bool)
    )
    for top in families:
        reached[subsets[top]] = True
    for top in np.argsort(-membership.sizes, kind="stable").tolist():
        if not reached[top] and (unions := unions_within(top, DEFAULT_UNIONS)):
            families[top] = unions
            reached[subsets[top]] = True
    return families


def _rows_of(mask: int) -> Indices:
    packed = np.frombuffer(mask.to_bytes(mask.bit_length() // 8 + 1, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little"))
