"""How often a test rejects on real arrays whose labels are shuffled: its size, and with --effect its power.

With subjects, groups are shuffled among subjects. Otherwise each draw takes arrays at random and shuffles their labels.
"""

import inputs
import numpy as np
import pandas as pd
import peer

import gsmixed as gs

METHODS = ["robust", "satterthwaite", "containment", "refit", "permutation", "analytic", "hummel", "fisher", "fry"]


def shuffled_labels(study: gs.Study, arrays: int | None, formula: str, rng: np.random.Generator) -> pd.DataFrame:
    samples = study.samples
    if study.subject:
        groups = samples.groupby(study.subject)["group"].first()
        return samples.assign(group=samples[study.subject].map(groups.set_axis(rng.permutation(groups.index))))
    while True:  # until the labels can carry the formula
        chosen = rng.choice(samples.index, arrays or len(samples), replace=False)
        labels = samples.loc[rng.permutation(chosen)].set_axis(chosen)
        times = labels.groupby("group")["time"].nunique() if "group" in formula else [labels["time"].nunique()] * 2
        if len(times) > 1 and min(times) > 1:
            return labels


def response(labels: pd.DataFrame, formula: str) -> pd.Series:
    """A trend of SD 1, which is opposite in the groups if the formula has them."""
    trend = labels["time"] - labels["time"].mean()
    if "group" in formula:
        trend *= np.where(labels["group"] == labels["group"].iloc[0], 1, -1)
    return trend / trend.std()


def draws(study, sets, formula, arrays, options):
    rng = np.random.default_rng(0)
    names = [name for name, genes in sets.items() if not options.planted or len(genes) <= 10]
    for _ in range(options.draws):
        labels = shuffled_labels(study, arrays, formula, rng)
        drawn = {names[i]: sets[names[i]] for i in rng.permutation(len(names))[: options.sets_per_draw]}
        genes = study.expression.index if "fisher" in options.method else sorted(set().union(*drawn.values()))
        values = study.expression.loc[genes, labels.index]
        values += options.effect * np.outer(values.std(axis=1), response(labels, formula))
        if options.planted:
            values.loc["planted"] = 8 + response(labels, formula) + rng.normal(0, 0.02, len(labels))
            drawn = {name: [*genes, "planted"] for name, genes in drawn.items()}
        yield inputs.changed(study, values, labels), drawn


def pvalues(method: str, study: gs.Study, sets: dict, formula: str, seed: int) -> np.ndarray:
    if method == "fry":
        return peer.set_test("fry", study, sets, formula)["pvalue"].to_numpy()
    if method == "fisher":
        result = gs.fisher(study, sets, formula)
    elif method == "refit":
        result = gs.mixed_model(study, sets, formula, permutations=199, seed=seed)
    elif method in METHODS[:3]:
        result = gs.mixed_model(study, sets, formula, df=method)
    else:
        result = gs.global_ancova(study, sets, formula, method=method, permutations=1999, seed=seed)
    return result.table["pvalue"].to_numpy()


def main() -> None:
    parser = inputs.parser(__doc__)
    parser.add_argument("--method", nargs="+", default=["robust"], choices=METHODS)
    parser.add_argument("--formula", nargs="+", default=["~ time", "~ group * time"])
    parser.add_argument("--arrays", nargs="+", type=int, default=[None], help="by default, all")
    parser.add_argument("--planted", action="store_true", help="add one strongly responding gene to small sets")
    parser.add_argument("--effect", type=float, default=0, help="add a trend of this many SDs to every gene")
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--sets-per-draw", type=int, default=128)
    options = parser.parse_args()
    study, sets = inputs.load(options)
    print("method\tformula\tarrays\t% at or below 5% (se)\t% at or below 0.1% (se)\tfailed")
    for formula in options.formula:
        for arrays in options.arrays:
            found = {method: [] for method in options.method}
            for seed, drawn in enumerate(draws(study, sets, formula, arrays, options)):
                for method, each in found.items():
                    each.append(pvalues(method, *drawn, formula, seed))
            for method, each in found.items():
                rates = [np.array([100 * (p <= level).mean() for p in each]) for level in (0.05, 0.001)]
                cells = [f"{rate.mean():.3f} ({rate.std() / len(rate) ** 0.5:.3f})" for rate in rates]
                failed = sum(np.isnan(p).sum() for p in each)
                print(method, formula, arrays or len(study.samples), *cells, failed, sep="\t", flush=True)


if __name__ == "__main__":
    main()
