from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from examples import repeated
from numpy.testing import assert_allclose

import gsmixed as gs

STANDARD = Path(__file__).parents[1] / "peers" / "standard"
FITS = pd.read_csv(STANDARD / "fits.tsv", sep="\t", dtype=str).groupby("formula", sort=False)
SLEEP = pd.read_csv(STANDARD / "sleepstudy.tsv", sep="\t")


def numbers(text):
    return np.array(text.split(), float)


@pytest.mark.parametrize("formula", FITS.groups)
def test_standard_data_equal_lme4(formula):
    for theirs in FITS.get_group(formula).itertuples():
        data = pd.read_csv(STANDARD / f"{theirs.data}.tsv", sep="\t")
        weights = 1.0 + (theirs.variant == "weighted") * (data.index % 3)
        response = formula.split()[0]
        rows = data[[response]].T
        if theirs.variant != "balanced":
            rows = rows.loc[:, (data.index % 7 != 2) & (data.index % 11 != 3)].reindex(columns=data.index)
        # As a batch of one, removed rows are missing cells.
        ours = gs.lmm(
            formula.removeprefix(response),
            data,
            responses=rows,
            weights=weights,
            reml=theirs.variant != "ML",
            df="satterthwaite",
        )
        assert_allclose(ours.criterion, float(theirs.criterion), atol=1e-5)
        assert_allclose(ours.variances["residual"], float(theirs.residual), rtol=1e-4)
        for name, tolerance in (("estimate", 1e-5), ("se", 1e-4), ("df", 2e-3)):
            assert_allclose(ours.coefficients[name], numbers(getattr(theirs, name)), rtol=tolerance)
        blups = max(ours.blups.values(), key=len).iloc[:, 0]
        blups = blups[blups != 0] if theirs.data == "Pastes" else blups  # two casks lose all their rows
        assert_allclose(np.sort(blups), numbers(theirs.blups), atol=2e-3)
        if theirs.data == "cake":
            assert_allclose(ours.test()["stat"], float(theirs.last_f), rtol=1e-4)
        assert ours.singular.item() == (theirs.data == "Dyestuff2")


def test_one_model_gives_the_published_figures():
    fit = gs.lmm("Reaction ~ Days + (Days | Subject)", STANDARD / "sleepstudy.tsv")
    assert fit.criterion == pytest.approx(1743.63, abs=0.01)
    assert_allclose(fit.variances, [612.1, 9.604, 35.07, 654.9], rtol=1e-3)
    assert_allclose(fit.blups["Subject"].loc[308], [2.2586, 9.199], rtol=1e-3)
    assert fit.test(gs.at(Days=7) - gs.at(Days=0))["estimate"] == pytest.approx(7 * 10.4673, rel=1e-5)
    assert fit.anova().loc["Days", "df"] == pytest.approx(17)
    assert "1743.63" in fit.summary()


def test_each_response_has_its_own_cells_and_weights_and_a_failure_stops_nothing():
    study, rng = repeated(), np.random.default_rng(0)
    responses = study.expression.head(4).mask(rng.random((4, len(study.samples))) < 0.15)
    responses.iloc[2] = 5.0
    responses.iloc[3] = responses.iloc[3].where(study.samples["group"] == "sx")
    weights = pd.DataFrame(rng.uniform(0.5, 3, responses.shape), responses.index, responses.columns)
    formula = "~ group * time + (time | subject)"
    batch = gs.lmm(formula, study.samples, responses=responses.iloc[:, ::-1], weights=weights)
    assert (batch.status == "ok").tolist() == [True, True, False, False]
    gene = responses.index[1]
    alone = gs.lmm(f"y {formula}", study.samples.assign(y=responses.loc[gene]), weights=weights.loc[gene])
    assert_allclose(batch.coefficients.loc[gene], alone.coefficients, rtol=1e-3)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Reaction ~ Days", {}, "needs a fixed and a random term"),
        ("~ Days + (1 | Subject)", {}, "Give the response once"),
        ("Reaction ~ Days + (1 | one)", {}, "single level"),
        ("Reaction ~ Days + (1 | Subject:Days)", {}, "own level"),
        ("Reaction ~ Days + (1 | Subject) + (1 | twin)", {}, "cannot be identified"),
        ("Reaction ~ Days + (arm | Subject)", {}, "cannot be identified"),
        ("Reaction ~ Days + (1 | gappy)", {}, "'gappy' is empty"),
        ("Reaction ~ bs(arm, df=4) + (1 | Subject)", {}, "distinct values, and there are only 2"),
        ("Reaction ~ Days + (1 | Subject)", {"weights": -np.ones(180)}, "negative weights"),
        ("log(-Reaction) ~ Days + (1 | Subject)", {}, "undefined"),
    ],
)
def test_bad_input_names_its_cause(formula, options, message):
    subject = SLEEP["Subject"]
    data = SLEEP.assign(one=1, twin=subject + 1, arm=subject % 2, gappy=subject.mask(subject == 308))
    with pytest.raises(gs.InputError, match=message):
        gs.lmm(formula, data, **options)


def test_a_model_beyond_the_limit_is_refused():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 2000, (8000, 3)), columns=[*"yab"])
    with pytest.raises(gs.InputError, match="too large"):
        gs.lmm("y ~ 1 + (1 | a) + (1 | b)", data)
