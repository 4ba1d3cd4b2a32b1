"""A result's `contrasts`: from what the user asks to hypotheses, and from their outcomes to one table."""

from collections.abc import Mapping, Sequence

import pandas as pd
from scipy.special import stdtrit

from gsmixed.arrays import Floats
from gsmixed.errors import InputError, check_confidence
from gsmixed.formula.contrasts import MAX_CONTRASTS, Contrast, against_first, estimable_contrasts
from gsmixed.formula.hypothesis import Hypothesis, check_difference, hypothesis_of
from gsmixed.methods.any_result import Asked, as_list
from gsmixed.methods.mixed_fit import Outcome
from gsmixed.methods.multiplicity import adjust_pvalues

Compared = str | Sequence[str] | Contrast | Mapping[str, Contrast]


def named_hypotheses(asked: Asked, compared: Compared, by: str | Sequence[str]) -> dict[str, Hypothesis]:
    if not isinstance(compared, Mapping):
        listed = [compared] if isinstance(compared, str | Contrast) else compared
        own = {str(each): each for each in listed if isinstance(each, Contrast)}
        samples, columns = asked.study.samples, asked.hypothesis.columns
        compared = own or estimable_contrasts(
            columns, samples, against_first(samples, list(map(str, listed)), as_list(by))
        )
    if len(compared) > MAX_CONTRASTS:
        raise InputError(
            f"That is {len(compared):,} contrasts, and the limit is {MAX_CONTRASTS}. Make fewer at a time."
        )
    if not compared:
        raise InputError("There is no contrast to make. Name a column with two or more values, such as 'time'.")
    hypotheses = {name: hypothesis_of(each, asked.hypothesis.columns, asked.coder) for name, each in compared.items()}
    for hypothesis in hypotheses.values():
        check_difference(asked.study, hypothesis)
    return hypotheses


def contrast_table(
    outcomes: Mapping[str, Outcome], names: pd.Index, order: pd.Index, confidence: float
) -> pd.DataFrame:
    """Each outcome has an entry for each of `names`. Rows follow `order`, and are adjusted all together."""
    tables = {name: with_interval(outcome, confidence).set_axis(names) for name, outcome in outcomes.items()}
    rows = pd.MultiIndex.from_product([order, list(tables)], names=[order.name, "contrast"])
    table = pd.concat(tables).swaplevel().reindex(rows)
    return table.assign(padj=adjust_pvalues(table["pvalue"].to_numpy(), "bh"))


def with_interval(outcome: Outcome, confidence: float) -> pd.DataFrame:
    check_confidence(confidence)
    margin: Floats = outcome.se * stdtrit(outcome.df, (1 + confidence) / 2)
    table = pd.DataFrame(outcome._asdict()).drop(columns="df_num")
    table.insert(2, "lower", outcome.estimate - margin)
    table.insert(3, "upper", outcome.estimate + margin)
    return table
