"""Times GlobalANCOVA and Fisher's test, cold and warm, beside R's GlobalAncova and limma's fry."""

import inputs
import peer
import timing

import gsmixed as gs

PEERS = {"permutation": ["permutation"], "analytic": ["fry", "approx"], "hummel": ["approx"], "fisher": []}
NAMES = {"permutation": "GlobalAncova", "approx": "GlobalAncova, asymptotic", "fry": "limma's fry"}


def main() -> None:
    parser = inputs.parser(__doc__)
    parser.add_argument("--formula", default="~ time")
    parser.add_argument("--method", default="permutation", choices=PEERS)
    parser.add_argument("--permutations", type=int, default=10_000)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    study, sets = inputs.load(options)
    chosen = {} if options.method == "fisher" else {"method": options.method, "permutations": options.permutations}
    function, command = (gs.global_ancova, "ancova") if chosen else (gs.fisher, "fisher")
    times = timing.first_and_warm(lambda: function(study, sets, options.formula, **chosen))
    print(f"{options.method}, {options.formula}: {len(sets):,} sets, {len(study.samples)} samples; {timing.machine()}")
    print(f"  peak memory {timing.peak_gigabytes():.2f} GB")
    flags = [f"--{name}={value}" for name, value in (chosen | {"formula": options.formula}).items()]
    times |= timing.whole_process(command, study, sets, flags)
    peers = {
        NAMES[name]: peer.set_test(name, study, sets, options.formula, options.permutations)["seconds"].sum()
        for name in ([] if options.no_peers else PEERS[options.method])
    }
    timing.report(times, peers)


if __name__ == "__main__":
    main()
