"""`competitive` beside limma's camera, on real residuals with flipped signs: size, and power on planted sets. Needs R.

A planted set's genes get the formula's last term. Power is at the threshold where 5% of the sets found are truly false.
Sets that share genes with a planted one count as neither.
"""

import inputs
import numpy as np
import peer
from size import rates, sign_flips

import gsmixed as gs
from gsmixed.formula.parsing import parse_formula
from gsmixed.methods.question import ask
from gsmixed.sets.gene_scores import gene_scores

METHODS = ["gsmixed", "camera", "camera, estimated"]
PLANTED, PLANTED_SIZES = 12, range(10, 61)


def pvalues(study: gs.Study, sets: dict, formula: str) -> np.ndarray:
    """(methods, sets)"""
    ours = gs.competitive(study, sets, formula).table.loc[list(sets)]
    return np.array(
        [each["pvalue"] for each in (ours, *(peer.gene_peer(m, study, formula, sets) for m in METHODS[1:]))]
    )


def plant(study: gs.Study, genes: list[str], formula: str, strength: float) -> gs.Study:
    """Each gene's effect is `strength` times its standard error."""
    question, values = ask(study, parse_formula(formula), None), study.expression.copy()
    columns = (question.hypothesis.untested, question.hypothesis.tested)
    scores = gene_scores(values.loc[genes].to_numpy(), None, *columns, question.units().replication)
    errors = np.sqrt((scores.unit_scores**2).sum(axis=(1, 2))) / scores.scale
    values.loc[genes] += strength * np.outer(errors, columns[1][:, 0])
    return inputs.changed(study, values)


def found_at_fdr(true: np.ndarray, false: np.ndarray) -> float:
    """The share of `true` that is found."""
    ordered = np.sort(true)
    found, wrong = np.arange(1, len(true) + 1), np.searchsorted(np.sort(false), ordered, "right")
    return found[wrong <= 0.05 * (found + wrong)].max(initial=0) / len(true)


def main() -> None:
    parser = inputs.parser(__doc__)
    parser.add_argument("--formula", default="~ group * time", help="its last term has one column")
    parser.add_argument("--means", default="~ group * C(time)", help="what the residuals are from")
    parser.add_argument("--strength", type=float, nargs="+", default=[1.0], help="in each gene's standard errors")
    parser.add_argument("--sets", type=int, default=600)
    parser.add_argument("--draws", type=int, default=20)
    options = parser.parse_args()
    study, sets = inputs.load(options)
    sets, rng = inputs.spread_sample(sets, options.sets), np.random.default_rng(1)
    nulls = list(sign_flips(study, options.means, options.draws))
    print("", *METHODS, sep=" | ")
    found = np.hstack([pvalues(null, sets, options.formula) for null in nulls])
    print("% rejected at 5%, at 0.1%", *map(rates, found), sep=" | ", flush=True)
    candidates = [name for name, genes in sets.items() if len(genes) in PLANTED_SIZES]
    for strength in options.strength:
        true, false = [], []
        for null in nulls:
            chosen = rng.choice(candidates, PLANTED, replace=False)
            genes = {gene for name in chosen for gene in sets[name]}
            found = pvalues(plant(null, sorted(genes), options.formula, strength), sets, options.formula)
            true.append(found[:, np.isin(list(sets), chosen)])
            false.append(found[:, [genes.isdisjoint(each) for each in sets.values()]])
        shares = [f"{100 * found_at_fdr(*pair):.1f}" for pair in zip(np.hstack(true), np.hstack(false), strict=True)]
        print(f"% found at a true FDR of 5%, strength {strength:g}", *shares, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
