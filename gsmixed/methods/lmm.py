"""Linear mixed models from lme4-style formulas: one response, or thousands that share a design."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gsmixed.arrays import Floats
from gsmixed.batch.chunks import even_slices
from gsmixed.batch.kernels import Runner
from gsmixed.batch.namespaces import tree_map
from gsmixed.batch.parallel import in_parallel, serial_blas
from gsmixed.batch.progress import showing_progress
from gsmixed.data import checks
from gsmixed.data.samples import align_samples, column, numbers, read_samples
from gsmixed.data.sources import ExpressionSource, read_expression
from gsmixed.data.weights import align_weights
from gsmixed.engine.design import Design, arrange, blocked_terms
from gsmixed.engine.fitting import Inference
from gsmixed.engine.single import ModelFit, fit_batch
from gsmixed.errors import InputError, examples
from gsmixed.formula import random_effects
from gsmixed.formula.arithmetic import compute, parse_expression
from gsmixed.formula.columns import Coder
from gsmixed.formula.parsing import parse_formula, split_sides
from gsmixed.methods.lmm_result import LmmDf, LmmResult
from gsmixed.methods.result import check_option
from gsmixed.output import FilePath


@showing_progress()
def lmm(
    formula: str,
    data: pd.DataFrame | FilePath,
    *,
    responses: ExpressionSource | None = None,
    weights: str | ArrayLike | pd.DataFrame | None = None,
    reml: bool = True,
    df: LmmDf = "robust",
) -> LmmResult:
    """Fit a linear mixed model.

    Args:
        formula: Such as `"Reaction ~ Days + (Days | Subject)"`. With `responses`, it has no left side.
        data: One row an observation.
        responses: One row a response and one column a row of `data`, matched by name. NaN is missing.
        weights: Precisions: a column's name, a number for each row of `data`, or a table like `responses`.
        reml: Maximise the restricted likelihood. Otherwise, the likelihood itself.
        df: `"robust"` measures errors from how much the levels of the main grouping disagree, so that tests hold
            when the random terms are too simple. `"satterthwaite"` (lmerTest's) and `"kenward-roger"` (pbkrtest's)
            trust the model, and have more power if there are only a few levels.
    """
    check_option("df", df, LmmDf)
    if df == "kenward-roger" and not reml:
        raise InputError("Kenward and Roger's test is for REML fits. Leave out reml=False, or choose another df.")
    left, right = split_sides(formula)
    if bool(left) == (responses is not None):
        raise InputError("Give the response once: on the formula's left, as in 'y ~ x + (1 | g)', or as responses.")
    table = data if isinstance(data, pd.DataFrame) else read_samples(data)
    if weights is not None and not isinstance(weights, str | pd.DataFrame) and np.ndim(weights) == 1:
        table, weights = _with_weight_column(table, weights)
    if responses is None:
        values = _response(left, table)
        table, values = table[values.notna().to_numpy()[0]], values.dropna(axis=1)
    else:
        values = read_expression(responses)
        table = align_samples(table, values)
    checks.refuse_cells(values, np.isinf(values.to_numpy()), "There are infinite responses", "Make them missing.")
    precisions = _precisions(weights, values, table)

    parsed, coder = parse_formula(right), Coder(table)
    if not parsed.bars or not parsed.fixed:
        raise InputError(f"The formula {formula!r} needs a fixed and a random term, as in 'y ~ 1 + (1 | subject)'.")
    columns = coder.columns(parsed.fixed, f"the formula ~ {parsed.fixed_text}")
    effects = []
    for bar in parsed.bars:
        codes = random_effects.level_codes(coder, random_effects.grouping_columns(coder, bar.grouping))
        random_effects.check_levels(bar, codes)
        effects += (added := random_effects.bar_effects(bar, codes, coder))
        blocked_terms([effect.term for effect in effects], len(columns.names))  # refuses a model that is too large
        random_effects.check_beyond_fixed(added, columns.factorisation[0])
    random_effects.check_parameters(effects)
    design = arrange(columns.factorisation[0], [effect.term for effect in effects], reml)
    random_effects.check_identified(effects, with_residual=True)
    fit = fit_all(values.to_numpy(), precisions, design, None if df == "robust" else df)
    return LmmResult(
        f"{left} {parsed}".strip(), reml, responses is None, values, precisions, fit, coder, columns, effects
    )


def fit_all(values: Floats, weights: Floats | None, design: Design, inference: Inference) -> ModelFit:
    if weights is None and np.isnan(values).any():
        weights = np.broadcast_to(1.0, values.shape)
    runner = Runner()

    def fit_rows(rows: slice) -> ModelFit:
        return runner.run(fit_batch, (values[rows], None if weights is None else weights[rows]), design, inference)

    parts = even_slices(len(values), design.floats_per_problem, runner.floats)
    with serial_blas if len(parts) > 1 else nullcontext():
        return tree_map(lambda *leaves: np.concatenate(leaves), *in_parallel(fit_rows, parts, "Fitting"))


def _response(text: str, table: pd.DataFrame) -> pd.DataFrame:
    def lookup(name: str) -> Floats:
        values = column(table, name, complete=False)
        parsed, present = np.full(len(values), np.nan), values.notna().to_numpy()
        if (found := numbers(values[present])) is None or not present.any():
            raise InputError(f"The response needs numbers, but column {name!r} holds {examples(values.unique())}.")
        parsed[present] = found
        return parsed

    try:
        with np.errstate(invalid="raise", divide="ignore", over="ignore"):
            values = np.broadcast_to(compute(parse_expression(text), lookup), len(table))
    except FloatingPointError:
        raise InputError(f"The response {text} is undefined in some rows. Correct them, or change it.") from None
    return pd.DataFrame(values[None], [text], table.index)


def _with_weight_column(table: pd.DataFrame, weights: ArrayLike) -> tuple[pd.DataFrame, str]:
    """A Series is matched by name, and anything else by position."""
    if np.size(weights) != len(table):
        raise InputError(f"There are {np.size(weights):,} weights for {len(table):,} rows. Give one for each.")
    return table.assign(
        **{"(weights)": weights if isinstance(weights, pd.Series) else np.asarray(weights)}
    ), "(weights)"


def _precisions(weights: object, values: pd.DataFrame, table: pd.DataFrame) -> Floats | None:
    if weights is None:
        return None
    if isinstance(weights, str):
        if (by_row := numbers(column(table, weights))) is None:
            raise InputError(f"The weights' column {weights!r} holds text. Give positive numbers.")
        return np.broadcast_to(align_weights(by_row[None], values.iloc[:1].fillna(0)).to_numpy(), values.shape)
    return align_weights(weights if isinstance(weights, pd.DataFrame) else np.asarray(weights), values).to_numpy()
