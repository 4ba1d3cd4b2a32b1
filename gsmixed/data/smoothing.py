"""Cleveland's (1979) robust locally weighted regression, with the settings of R's `lowess`, which voom uses."""

import numpy as np

from gsmixed.arrays import Floats

_ROBUST_PASSES = 3
_KNOT_SPACING = 0.01  # of the range of x


def lowess(x: Floats, y: Floats, span: float) -> tuple[Floats, Floats]:
    """Knots and the curve's values there. It is straight between them."""
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    knots = _knots(x)
    neighbours = min(max(int(span * len(x) + 1e-7), 2), len(x))
    # The nearest points are consecutive: the window moves on while its first is farther than the next beyond it.
    starts = np.searchsorted(x[: len(x) - neighbours] + x[neighbours:], 2 * knots)
    windows = []
    for knot, start in zip(knots, starts, strict=True):
        radius = max(knot - x[start], x[start + neighbours - 1] - knot)
        window = slice(start, max(start + neighbours, np.searchsorted(x, knot, "right")))
        distances = np.abs(x[window] - knot) / (radius or 1)
        windows.append((window, x[window] - knot, (1 - distances**3) ** 3))
    trust = np.ones(len(x))
    for _ in range(_ROBUST_PASSES + 1):
        curve = np.array(
            [_local_line(offsets, y[rows], near * trust[rows], np.ptp(x)) for rows, offsets, near in windows]
        )
        errors = np.abs(y - np.interp(x, knots, curve))
        if (limit := 6 * np.median(errors)) <= 1e-7 * errors.mean():
            break
        trust = (1 - np.minimum(errors / limit, 1) ** 2) ** 2
    return knots, curve


def _knots(x: Floats) -> Floats:
    """Each is the last of the sorted points within the spacing of the one before, or else the next point."""
    distinct, spacing = np.unique(x), _KNOT_SPACING * np.ptp(x)
    places = [0]
    while places[-1] < len(distinct) - 1:
        reach = int(np.searchsorted(distinct, distinct[places[-1]] + spacing, "right")) - 1
        places.append(max(reach, places[-1] + 1))
    return distinct[places]


def _local_line(offsets: Floats, y: Floats, weights: Floats, extent: float) -> float:
    """The weighted line's value at offset 0, or the mean where the points are too close to give a slope."""
    if not (total := weights.sum()):
        return float(y[np.abs(offsets).argmin()])
    weights = weights / total
    centre = (weights * offsets).sum()
    centred = offsets - centre
    spread = (weights * centred**2).sum()
    slope = (weights * centred * y).sum() / spread if np.sqrt(spread) > 1e-3 * extent else 0.0
    return float((weights * y).sum() - slope * centre)
