"""Size and power where samples are not exchangeable: on simulated designs or, given a folder, on real residuals.

Real residuals are those from the formula's groups and times. Their signs are flipped at random by subject, or by
sample, which keeps their variances and their correlation between visits.
"""

import inputs
import null_designs
import numpy as np
import pandas as pd
import peer

import gsmixed as gs
from gsmixed.formula.columns import Coder
from gsmixed.formula.parsing import parse_formula
from gsmixed.least_squares import fit_genes

METHODS = ["mixed", "permutation", "analytic", "lmm", "fisher", "heterogeneity", "refits", "fry", "dearseq"]
METHODS += ["competitive", "effect-size", "genes"]


def pvalues(method: str, study: gs.Study, sets: dict, formula: str, test=None, bar: str | None = None):
    """None where the method cannot ask this."""
    if method not in ("fry", "dearseq"):
        return null_designs.pvalues(method, study, sets, formula, test, bar)
    if test is not None or study.expression.isna().any(axis=None) or (method == "fry" and formula.endswith("C(time)")):
        return None
    return peer.set_test(method, study, sets, formula)["pvalue"].to_numpy()


def rates(found: np.ndarray | None) -> str:
    return "" if found is None else f"{100 * (found <= 0.05).mean():.1f}, {100 * (found <= 0.001).mean():.2f}"


def simulated(options) -> None:
    for name, design in null_designs.DESIGNS.items():
        study, sets = null_designs.simulate(design, options.sets, options.genes)
        asked = (study, sets, design.formula, design.test, design.bar)
        found = [pvalues(each, *asked) if null_designs.can_express(each, design) else None for each in options.method]
        rows = {name: 1 if design.effect is None else 5} | (
            {"  those sets": design.troubled} if design.troubled > 1 else {}
        )
        for label, step in rows.items():
            print(label, *(rates(None if each is None else each[::step]) for each in found), sep=" | ", flush=True)


def sign_flips(study: gs.Study, means: str, draws: int):
    """Studies of the residuals from the formula `means`."""
    basis = Coder(samples := study.samples).columns(parse_formula(means).fixed, "the means").factorisation[0]
    values = study.expression.to_numpy()
    residuals = (
        values
        - fit_genes(np.nan_to_num(values), 1.0 * (np.isfinite(values) | np.isnan(values).all(1)[:, None]), basis).fitted
    )
    units = pd.factorize(samples[study.subject] if study.subject else samples.index)[0]
    for signs in np.random.default_rng(0).choice([-1, 1], (draws, units.max() + 1)):
        yield inputs.changed(study, pd.DataFrame(residuals * signs[units], study.expression.index, samples.index))


def flipped(options) -> None:
    study, sets = inputs.load(options)
    sets = inputs.spread_sample(sets, options.sets)
    for formula in options.formula:
        found = []
        for null in sign_flips(study, options.means, options.draws):
            found.append([pvalues(each, null, sets, formula, bar=f"(1 | {study.subject})") for each in options.method])
        print(
            options.folder.name,
            formula,
            *(rates(np.array(each)) for each in zip(*found, strict=True)),
            sep=" | ",
            flush=True,
        )


def main() -> None:
    parser = inputs.parser(__doc__)
    parser.add_argument("--method", nargs="+", default=METHODS[:3], choices=METHODS)
    parser.add_argument("--sets", type=int, default=2000)
    parser.add_argument("--genes", type=int, default=12, help="in a simulated set")
    parser.add_argument("--formula", nargs="+", default=["~ time"], help="for real residuals")
    parser.add_argument("--means", default="~ group * C(time)", help="what the residuals are from")
    parser.add_argument("--draws", type=int, default=100, help="of the signs")
    options = parser.parse_args()
    print("% rejected at 5%, at 0.1%", *options.method, sep=" | ")
    (simulated if options.folder is None else flipped)(options)


if __name__ == "__main__":
    main()
