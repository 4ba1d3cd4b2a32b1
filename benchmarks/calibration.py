"""How often the mixed model rejects a true null: real arrays, with their labels shuffled.

Each draw takes some arrays at random, with their own labels, and shuffles those labels.
"""

import inputs
import numpy as np
import pandas as pd

import gsmixed as gs

SETS_PER_DRAW = 128


def shuffled(study: gs.Study, arrays: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    chosen = rng.choice(study.samples.index, arrays, replace=False)
    return study.expression[chosen], study.samples.loc[rng.permutation(chosen)].set_axis(chosen)


def with_responding_gene(expression: pd.DataFrame, samples: pd.DataFrame, formula: str) -> pd.DataFrame:
    """Adds a gene that follows the tested term almost without noise."""
    response = samples["time"] - samples["time"].mean()
    if "group" in formula:
        response *= np.where(samples["group"] == samples["group"].iloc[0], 1, -1)
    planted = 8 + response / response.std() + 0.05 * (expression.iloc[0] - expression.iloc[0].mean())
    return pd.concat([expression, planted.rename("planted").to_frame().T])


def null_pvalues(study, sets, formula, arrays, draws, planted=False, seed=0, **options) -> list[np.ndarray]:
    """One array a draw. Draws whose labels cannot carry the formula are drawn again."""
    rng = np.random.default_rng(seed)
    names = [name for name, genes in sets.items() if not planted or len(genes) <= 10]
    found = []
    for _ in range(50 * draws):
        expression, samples = shuffled(study, arrays, rng)
        times = samples.groupby("group")["time"].nunique() if "group" in formula else [samples["time"].nunique()] * 2
        if len(times) < 2 or min(times) < 2:
            continue
        drawn = {names[i]: sets[names[i]] for i in rng.permutation(len(names))[:SETS_PER_DRAW]}
        expression = expression.loc[sorted({gene for genes in drawn.values() for gene in genes})]
        if planted:
            expression = with_responding_gene(expression, samples, formula)
            drawn = {name: [*genes, "planted"] for name, genes in drawn.items()}
        found.append(
            gs.mixed_model(gs.Study(expression, samples), drawn, formula, **options).table["pvalue"].to_numpy()
        )
        if len(found) == draws:
            break
    return found


def main() -> None:
    parser = inputs.parser(__doc__)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--df", default="capped")
    parser.add_argument("--gene-covariance", default="eigen")
    options = parser.parse_args()
    study, sets = inputs.load(options)
    print("formula\tarrays\tplanted gene\t% below 5% (se)\t% below 0.1% (se)\tfailed")
    for formula, fewest in (("~ time", (4, 6)), ("~ group * time", (6,))):
        for arrays in (*fewest, len(study.samples)):
            for planted in (False, True):
                chosen = {"df": options.df, "gene_covariance": options.gene_covariance}
                pvalues = null_pvalues(study, sets, formula, arrays, options.draws, planted, **chosen)
                rates = [np.array([100 * (p < level).mean() for p in pvalues]) for level in (0.05, 0.001)]
                cells = [f"{rate.mean():.3f} ({rate.std() / len(rate) ** 0.5:.3f})" for rate in rates]
                print(formula, arrays, planted, *cells, sum(np.isnan(p).sum() for p in pvalues), sep="\t", flush=True)


if __name__ == "__main__":
    main()
