"""Times the mixed model, cold and warm, beside a loop over lme4 + lmerTest on a sample of the sets."""

import inputs
import peer
import timing

import gsmixed as gs


def main() -> None:
    parser = inputs.parser(__doc__)
    parser.add_argument("--formula", default="~ time")
    parser.add_argument("--gene-covariance", default="eigen", choices=["eigen", "studentized", "none"])
    parser.add_argument("--peer-sets", type=int, default=40, help="sets that lme4 fits; 0 to leave it out")
    options = parser.parse_args()
    study, sets = inputs.load(options)
    covariance = None if options.gene_covariance == "none" else options.gene_covariance

    def fit() -> gs.MixedModelResult:
        return gs.mixed_model(study, sets, options.formula, gene_covariance=covariance, max_size=options.max_size)

    times = timing.first_and_warm(fit)
    formula = fit().formula
    print(f"{formula}: {len(sets):,} sets, {len(study.samples)} samples; {timing.machine()}")
    flags = ["--formula", formula, "--gene-covariance", options.gene_covariance, "--max-size", str(options.max_size)]
    times |= timing.whole_process("mixed", study, sets, flags)
    peers = {}
    if options.peer_sets:
        sample = inputs.spread_sample(sets, options.peer_sets)
        seconds = peer.lme4_loop(peer.with_standard_time(study), sample, formula, covariance)["seconds"]
        peers[f"lme4 + lmerTest, from {len(sample)} sets"] = seconds.mean() * len(sets)
    timing.report(times, peers)


if __name__ == "__main__":
    main()
