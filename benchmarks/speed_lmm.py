"""Times gs.lmm on every gene of the built-in study, with df, beside its Python peers on a sample of genes."""

import peer
import python_peers
import timing

import gsmixed as gs

study = peer.with_standard_time(gs.datasets.flu().study)
formula = "~ group * time + (time | subject)"
times = timing.first_and_warm(lambda: gs.lmm(formula, study.samples, responses=study.expression).coefficients)
print(f"{formula}: {len(study.expression):,} genes, {len(study.samples)} samples; {timing.machine()}")
each = python_peers.seconds_per_response(study.samples, study.expression.iloc[::60])
timing.report(times, {name: seconds * len(study.expression) for name, seconds in each.items()})
