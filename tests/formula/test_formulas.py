import numpy as np
import pytest
from examples import changed, independent, some_sets

import gsmixed as gs
from gsmixed.formula.parsing import parse_formula

SETS = some_sets(3)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("time", "~ time"),
        ("~ time + (time || gene)", "~ time + (1 | gene) + (0 + time | gene)"),
        ("~ time + (1 | site/batch)", "~ time + (1 | site) + (1 | site:batch)"),
        ("~ (1 | `my batch`) + time", "~ time + (1 | `my batch`)"),
    ],
)
def test_bars_are_read_as_lme4_reads_them(typed, read):
    assert str(parse_formula(typed)) == read


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ tme", "no column 'tme'"),
        ("~ time + hours", "'hours' is aliased with 'time'"),
        ("~ subject", "Too few samples"),
        ("~ poly(visit, 2)", "needs 3 distinct values"),
        ("~ visit + I(visit^2)", "too few distinct times"),
        ("~ time + gappy", "'gappy' is empty for sample"),
        ("~ time + one", "same value in every sample"),
        ("~ time + (1 | one)", "single level"),
        ("~ time + (1 | subject)", "each sample has its own level"),
        ("~ time + batch + (1 | batch)", "fixed terms already explain"),
        ("~ log(visit)", "infinite or undefined"),
        ("~ 0 + time", "needs its intercept"),
        ("~ 1", "no term to test"),
        ("y ~ time", "Leave out the left side"),
        ("~ time +", "Cannot read"),
        ("~ time^2", "poly"),
        ("~ " + "*".join("abcdefghijklmnop"), "too many terms"),
    ],
)
def test_a_bad_formula_names_its_cause(formula, message):
    study = independent()
    time = study.samples["time"]
    study = changed(study, hours=24 * time + 3, visit=np.arange(17) % 2, gappy=time.mask(time > 1), one=1)
    with pytest.raises(gs.InputError, match=message):
        gs.mixed_model(study, SETS, formula)


@pytest.mark.parametrize(
    "template",
    ["I(open('{}', 'w'))", "{{open('{}', 'w')}}", "__import__('pathlib').Path('{}').touch()", "C(time.to_csv('{}'))"],
)
def test_a_formula_runs_no_code(template, tmp_path):
    with pytest.raises(gs.InputError):
        gs.mixed_model(independent(), SETS, "~ time + " + template.format(tmp_path / "ran"))
    assert not list(tmp_path.iterdir())


def test_an_unknown_test_or_option_lists_the_choices():
    with pytest.raises(gs.InputError, match="Choose from 'time'"):
        gs.mixed_model(independent(), SETS, "~ time", test="group")
    with pytest.raises(gs.InputError, match="Choose from 'robust'"):
        gs.mixed_model(independent(), SETS, "~ time", df="kenward-roger")
