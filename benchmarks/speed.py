"""Times the mixed model, cold and warm, beside loops over its peers on a sample of the sets."""

import inputs
import peer
import python_peers
import timing

import gsmixed as gs


def main() -> None:
    parser = inputs.parser(__doc__)
    parser.add_argument("--formula", default="~ time")
    parser.add_argument("--gene-covariance", default="eigen", choices=["eigen", "studentized", "none"])
    parser.add_argument("--df", default="robust", help="with satterthwaite, weights and gaps get the exact fit")
    parser.add_argument("--peer-sets", type=int, default=40, help="sets that each peer fits; 0 to leave them out")
    parser.add_argument("--permutations", type=int, default=0, help="also time this many refits")
    parser.add_argument("--no-command", action="store_true", help="leave out the command line")
    options = parser.parse_args()
    study, sets = inputs.load(options)
    covariance = None if options.gene_covariance == "none" else options.gene_covariance
    results = []

    def fit(**more: int) -> None:
        results[:] = [gs.mixed_model(study, sets, options.formula, gene_covariance=covariance, df=options.df, **more)]

    times = timing.first_and_warm(fit)
    formula, failed = results[0].formula, (results[0].table["status"] != "ok").sum()
    print(f"{formula}: {len(sets):,} sets, {failed} failed, {len(study.samples)} samples; {timing.machine()}")
    if options.permutations:
        times[f"{options.permutations:,} permutations"] = timing.seconds(lambda: fit(permutations=options.permutations))
    if not options.no_command:
        times |= timing.whole_process(
            "mixed", study, sets, ["--formula", formula, "--gene-covariance", options.gene_covariance]
        )
    peers = {}
    if options.peer_sets:
        sample, standard = inputs.spread_sample(sets, options.peer_sets), peer.with_standard_time(study)
        each = {"lme4 + lmerTest": peer.lme4_loop(standard, sample, formula, covariance)["seconds"].mean()}
        if covariance is None and study.weights is None:  # the others have neither of these
            each |= python_peers.seconds_per_set(standard, sample, formula)
        peers = {f"{name}, from {len(sample)} sets": seconds * len(sets) for name, seconds in each.items()}
    timing.report(times, peers)


if __name__ == "__main__":
    main()
