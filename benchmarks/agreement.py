"""Compares the mixed model with lme4 + lmerTest, set by set."""

import inputs
import numpy as np
import peer

import gsmixed as gs


def main() -> None:
    parser = inputs.parser(__doc__)
    parser.add_argument("--formula", default="~ time")
    parser.add_argument("--gene-covariance", default="eigen", choices=["eigen", "studentized", "none"])
    parser.add_argument("--peer-sets", type=int, default=10**6, help="by default, all")
    options = parser.parse_args()
    study, sets = inputs.load(options)
    study, sets = peer.with_standard_time(study), inputs.spread_sample(sets, options.peer_sets)
    covariance = None if options.gene_covariance == "none" else options.gene_covariance
    result = gs.mixed_model(study, sets, options.formula, gene_covariance=covariance, df="satterthwaite")
    theirs = peer.lme4_loop(study, sets, result.formula, covariance, tight=True)
    ours = result.table.loc[theirs.index]
    ours["f"] = np.where(ours["df_num"] == 1, ours["stat"] ** 2, ours["stat"])

    excess = ours["reml"] - theirs["reml"]
    same = excess.abs() < 1e-4
    print(f"{result.formula}: {len(sets):,} sets, {(ours['status'] != 'ok').sum()} failed")
    print(f"  our criterion is at most {excess.max():.1e} above lme4's, and lower on {(excess <= -1e-4).sum()} sets")
    for column in ("se", "df", "pvalue") if (ours["df_num"] == 1).all() else ("f",):
        error = (ours[column] / theirs[column] - 1)[same].abs()
        print(
            f"  at the same optimum, {column} differs by {error.max():.3%} at most, {error.median():.4%} in the median"
        )
    print(f"  and singular on {(ours['singular'] != theirs['singular'])[same].sum()} sets")


if __name__ == "__main__":
    main()
