"""Says in plain words what is tested where groups lack samples at some times, as with a shared baseline."""

import json

import numpy as np

from gsmixed.data.samples import levels, numbers
from gsmixed.formula.columns import Coder, Columns
from gsmixed.formula.parsing import Term, quote


def gap_note(coder: Coder, columns: Columns, tested: list[Term], df: int, time: str | None) -> str | None:
    sentences = []
    if columns.gaps:
        sentences.append(
            f"No sample has {columns.empty_cells}. So the test ({df} df), contrasts and trajectories use only the "
            "combinations that have samples."
        )
    variables = [set(coder.variables([term])) for term in tested]
    factors = [coder.factor(text) for term in tested for text in term]
    if time and not any(factor.period for factor in factors):  # a rhythm has no start
        for name in dict.fromkeys(factor.variables[0] for factor in factors if factor.categorical):
            if {name, time} in variables and {name} not in variables and {time} not in variables:
                sentences += _late_start(coder, name, time)
    return " ".join(sentences) or None


def _late_start(coder: Coder, group: str, time: str) -> list[str]:
    """An interaction is read as a change from the baseline, which it is not if a group has none."""
    (groups, names), (times, values) = levels(coder.samples[group]), levels(coder.samples[time])
    sampled = np.zeros((len(names), len(values)), bool)
    sampled[groups, times] = True
    followed = sampled[sampled.sum(axis=1) > 1]
    shared = followed.all(axis=0)
    start, labelled = shared.argmax(), numbers(coder.samples[time]) is None
    # A label such as "untreated" may sort anywhere. Among numbers, a lone first sample is no baseline.
    late = not shared.all() if labelled else not shared[0] and np.count_nonzero(times == 0) > 1
    if not late or not shared.any():
        return []
    terms = [quote(group), f"{quote(group)}:{quote(time)}"]
    return [
        f"The groups are first sampled together at {time} {values[start].removesuffix('.0')}, so the test asks whether "
        "their difference changes after that, not whether they differ. A response that is complete by then is missed, "
        "and one that then fades gets the opposite direction. To ask whether they differ at any time, use "
        f"test={json.dumps(terms, ensure_ascii=False)} (--test '{' + '.join(terms)}')."
    ]
