"""The smallest p-value that a full list of permutations can give."""

import numpy as np
import pandas as pd
import pytest

import gsmixed as gs


@pytest.mark.parametrize("method", [gs.global_ancova, gs.mixed_model])
@pytest.mark.parametrize(
    ("groups", "subjects", "floor"),
    [("aaabbb", None, 2 / 20), ("aaabbbb", None, 1 / 35), ("aabbcc", None, 6 / 90), ("abababab", "ppqqrrss", 2 / 16)],
)
def test_a_clear_effect_lies_on_the_floor(method, groups, subjects, floor):
    samples = pd.DataFrame({"group": [*groups], "donor": [*(subjects or groups)]}).rename(index="s{}".format)
    values = np.random.default_rng(0).normal(8, 0.1, (60, len(groups)))
    values[:10] += 2 * pd.factorize(samples["group"])[0]
    expression = pd.DataFrame(values, columns=samples.index).rename(index="g{}".format)
    study = gs.Study(expression, samples, subject="donor" if subjects else False)
    sets = {f"set{start}": expression.index[start : start + 10] for start in range(0, 60, 10)}
    result = method(study, sets, "~ group", permutations=100)
    assert result.floor == pytest.approx(floor)
    assert result.n_at_floor > 0
