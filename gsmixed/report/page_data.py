"""What the page's scripts read: one analysis as JSON, with its arrays in base 64. `page/data.js` unpacks it."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.methods.diagnostics import principal_components
from gsmixed.methods.responses import Responses
from gsmixed.methods.time_course import MAX_CURVES, TimeCourse, cell_means, steps_of
from gsmixed.methods.wording import estimate_unit, value_unit
from gsmixed.report.parts import Part

MAX_GENE_VALUES = 5_500_000  # beyond this many in a page, it keeps each gene's means in place of its samples

Json = dict[str, Any]


def analysis_data(part: Part, n_parts: int) -> Json:
    course, labels, descriptions = part.course, part.labels, list(part.table.get("description", ()))
    return {
        "name": part.name,
        "noun": part.noun,
        "directions": [[code, each._asdict()] for code, each in part.wording.directions.items()],
        "unit": value_unit(part.study, part.scale),
        "geneUnit": value_unit(part.study, False),
        "estimateUnit": estimate_unit(course, part.scale) if part.has_estimates else None,
        "comparisons": part.rhythm.comparisons if part.rhythm else part.comparisons.labels,
        "rhythm": _rhythm(part),
        "course": _course(course),
        "samples": _samples(part),
        "genes": _genes(part, MAX_GENE_VALUES // n_parts),
        "rows": {
            "names": list(map(str, part.table.index)),
            "labels": None if labels == descriptions else labels,
            "places": _whole(part.places),
            "leaders": _array(part.leaders, "int32"),
            "directions": _array(part.directions, "int8"),
            "peaks": _whole(part.peaks[0]),
            "effects": _array(part.peaks[1], "float32"),
        },
        "table": [{"name": str(name), "values": _column(values)} for name, values in part.table.items()],
        "sets": _sets(part, part.responses) if part.responses else None,
    }


def _rhythm(part: Part) -> Json | None:
    if not (part.rhythm and part.waves and part.gene_waves):
        return None
    waves = {
        name: {"amplitudes": _array(each.amplitudes, "float32"), "peaks": _array(each.peaks, "float32")}
        for name, each in (("rows", part.waves), ("genes", part.gene_waves))
    }
    rhythm = part.rhythm
    return {"groups": rhythm.groups, "compares": rhythm.compares, "effectName": rhythm.effect_name, **waves}


def _course(course: TimeCourse) -> Json:
    times, curves = course.times, course.curves
    return {
        "axis": course.axis_label,
        "numeric": times.numeric,
        "binned": times.binned,
        "places": times.places.tolist(),
        "ticks": times.labels,
        "times": [course.say(course.along, times, code) for code in range(len(times.labels))],
        "groups": course.groups.labels,
        "cells": np.column_stack([course.cells.groups, course.cells.times]).tolist(),
        "differences": [[*pair.tolist(), course.difference_label(pair)] for pair in course.differences],
        "curves": {name: _array(values, "float64") for name, values in curves._asdict().items()},
    }


def _samples(part: Part) -> Json:
    """Of the sample table, only the columns that the analysis used: the others may be private."""
    study, course = part.study, part.course
    components = principal_components(study)
    used = [*course.by, course.along, *course.variables, study.subject, *getattr(part.result, "groupings", ())]
    columns = []
    for name in dict.fromkeys(filter(None, used)):
        steps = steps_of(study.samples[name], True) if name == study.subject else course.reference_first(name)
        ordered = steps.numeric and name != study.subject and len(steps.labels) > MAX_CURVES // 2
        labels = [f"about {text}" for text in steps.labels] if steps.binned else steps.labels
        columns.append({"name": name, "labels": labels, "codes": steps.codes.tolist(), "ordered": ordered})
    return {
        "names": list(map(str, study.samples.index)),
        "cells": course.cells.codes.tolist(),
        "places": course.places.tolist(),
        "columns": columns,
        "subject": study.subject,
        "quality": {name: _array(values, "float32") for name, values in part.quality.items()},
        "components": [_array(scores, "float32") for _, scores in components.scores.items()],
        "shares": components.shares.tolist(),
        "componentGenes": components.n_genes,
    }


def _genes(part: Part, most_values: int) -> Json:
    expression = part.study.expression
    values, ids = expression.to_numpy(), list(map(str, expression.index))
    labels = list(map(str, part.result.gene_labels.reindex(expression.index).fillna(expression.index.to_series())))
    by_sample = values.size <= most_values
    return {
        "ids": ids,
        "labels": None if labels == ids else labels,
        "bySample": by_sample,
        "values": _rounded(values if by_sample else cell_means(values, part.course.cells.codes), "uint8"),
        "effects": _rounded(part.gene_effects, "uint16" if part.gene_effects.size < most_values / 8 else "uint8"),
    }


def _sets(part: Part, responses: Responses) -> Json:
    membership, skipped = responses.membership, part.result.skipped
    order, marks = _ranked_members(part, responses)
    rows = membership.rows[order]
    return {
        "starts": _whole(membership.starts[part.places]),
        "members": _whole(membership.study_rows[rows]),
        "turned": _array(np.packbits(membership.signs[rows] < 0), "uint8"),
        **{name: _array(np.packbits(values), "uint8") for name, values in marks.items()},
        "scores": _rounded(responses.scores[part.places], "uint8"),
        "skipped": {
            "names": list(map(str, skipped.index)),
            "labels": part.result.labels.loc[skipped.index].tolist(),
            **{name: skipped[name].tolist() for name in ("listed", "size", "reason")},
        },
    }


def _ranked_members(part: Part, responses: Responses) -> tuple[Indices, dict[str, NDArray[np.bool_]]]:
    """Places in `membership.rows`, each set's in the method's own order if it has one, and its marks on them."""
    membership = responses.membership
    if "n_influential" not in part.table:
        return np.arange(len(membership.rows)), {}
    genes, study_genes = part.result.genes(), part.study.expression.index
    offsets = len(study_genes) * np.repeat(np.arange(len(membership.sizes)), membership.sizes)
    ranked = study_genes.get_indexer(genes.index.levels[-1])[genes.index.codes[-1]]
    order = np.searchsorted(offsets + membership.study_rows[membership.rows], offsets + ranked)
    return order, {name: genes[name].to_numpy(bool) for name in ("influential", "driver")}


def _column(values: pd.Series) -> Json | list[str]:
    if values.dtype.kind in "fiu":
        return _array(values, "float64")
    if values.dtype.kind == "b":
        return values.astype(str).tolist()
    return values.astype(object).fillna("").astype(str).tolist() if values.hasnans else list(map(str, values))


def _array(values: ArrayLike, dtype: str) -> Json:
    packed = np.ascontiguousarray(values, np.dtype(dtype).newbyteorder("<"))
    return {"dtype": dtype, "base64": b64encode(packed.tobytes()).decode()}


def _whole(values: Indices) -> Json:
    return _array(values, np.min_scalar_type(values.max(initial=0)).name)


def _rounded(values: Floats, dtype: str) -> Json:
    """Each row in equal steps from its lowest value to its highest. The type's last code is for NaN."""
    missing = np.iinfo(dtype).max
    low, high = (np.nan_to_num(extreme.reduce(values, axis=1, keepdims=True)) for extreme in (np.fmin, np.fmax))
    step = np.where(high > low, high - low, 1) / (missing - 1)
    codes = np.nan_to_num(np.rint((values - low) / step), nan=missing)
    return {
        "codes": _array(codes, dtype),
        "low": _array(low, "float32"),
        "step": _array(step, "float32"),
        "missing": missing,
    }
