"""A small trial with known answers and hostile names, for the tests of figures and reports."""

from functools import cache

import numpy as np
import pandas as pd

import gsmixed as gs

HOSTILE = r"=1+</script><img src=x onerror='document.title=1'> $\frac$ {{ 7*7 }} &#"
ODD_GENE = "_$a^$<b>"
TREATED = "treated <i>$x$"
TIMES = [0, 2, 8, 24]
NOISY = "s05"
GENES = ["MX1", ODD_GENE, "RAN", *(f"G{number}" for number in range(3, 400))]
UP, DOWN = GENES[:2] + GENES[3:21], GENES[21:41]
SETS = {
    HOSTILE: UP,
    "half of the risers": UP[:10],
    "REACTOME_T_CELL_TRNA_PROCESSING_BY_MX1": DOWN,
    "fallers with some risers": DOWN[:16] + UP[:4],
    "apart": UP[10:] + DOWN[10:],
    "mast cell transport": GENES[41:60],
    "cell cycle, not T": ["RAN", *GENES[60:70]],
    "tiny and skipped": GENES[70:72],
    **{f"null {number}": GENES[80 + 5 * number : 95 + 5 * number] for number in range(60)},
}


@cache
def trial():
    """Two arms of four subjects. In the treated, `UP` genes gain 2 over the 24 hours, and `DOWN` genes lose it."""
    rng = np.random.default_rng(5)
    arms = [("control" if subject < 4 else TREATED, f"p{subject}", time) for subject in range(8) for time in TIMES]
    samples = pd.DataFrame(arms, [f"s{number:02}" for number in range(32)], ["arm", "subject", "time"])
    values = pd.DataFrame(rng.normal(0, 0.2, (400, 32)), GENES, samples.index)
    values[NOISY] *= 3
    response = 2 * (samples["arm"] == TREATED) * samples["time"] / 24
    values.loc[UP] += response
    values.loc[DOWN] -= response
    values += rng.uniform(5, 10, (400, 1))
    return gs.Study(values, samples.assign(address="a private street"), subject="subject")


def unpaired(expression=None):
    """The same samples, taken as independent, which needs no permutations."""
    return gs.Study(trial().expression if expression is None else expression, trial().samples, subject=False)


@cache
def mixed():
    return gs.mixed_model(trial(), SETS, "~ arm * time", scale=False)


def ancova(formula="~ arm * time", study=None, sets=None, **options):
    return gs.global_ancova(study or unpaired(), sets or SETS, formula, method="analytic", **options)


CLOCK_SETS = {
    name: [f"{name}{number}" for number in range(10)] for name in ("lost", "gained", "late", "early", "flat", "still")
}


def liver(start=0):
    """`start` is the hour that is called 0. In the knockout, rhythms that peak at 8 are lost, gained or moved by 4."""
    hours, knockout = np.tile(np.arange(0, 24, 4), 4), np.arange(24) >= 12
    waves = [((2, 8), (0, 8)), ((0, 8), (1, 8)), ((1, 8), (1, 12)), ((1, 8), (1, 4)), *[((0, 0), (0, 0))] * 2]
    amplitudes, peaks = np.repeat(waves, 10, axis=0)[:, knockout.astype(int)].transpose(2, 0, 1)
    values = amplitudes * np.cos(2 * np.pi * (hours - peaks) / 24) + np.random.default_rng(0).normal(8, 0.1, (60, 24))
    samples = pd.DataFrame({"group": np.where(knockout, "ko", "ctrl"), "time": (hours - start) % 24})
    samples = samples.rename(index="s{}".format)
    return gs.Study(pd.DataFrame(values, np.ravel(list(CLOCK_SETS.values())), samples.index), samples, subject=False)
