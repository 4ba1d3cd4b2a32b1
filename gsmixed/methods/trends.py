"""Groups a set's genes by the shape of their fitted curves."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from gsmixed.arrays import Floats, Indices
from gsmixed.errors import InputError
from gsmixed.formula.estimable import term_rows
from gsmixed.formula.hypothesis import Hypothesis, from_rows
from gsmixed.least_squares import fit_genes
from gsmixed.methods.scaling import Cells
from gsmixed.methods.time_course import TimeCourse, cell_means
from gsmixed.sets.gene_scores import GeneScores

_FLAT = 0.05  # a gene with a larger p-value has no shape to speak of
_UNLIKE, _ALIKE = 0.7, 0.97  # correlations of two groups' mean shapes
_GAP, _FEWEST = 4.0, 3  # SDs between groups, and genes in each. Halving one cloud gives 2.7 to 3.5


def curve_hypothesis(course: TimeCourse) -> Hypothesis:
    """All that gives a curve its shape: the tested terms, and those in the column that it runs along."""
    tested, columns = course.hypothesis.terms, course.hypothesis.columns
    terms = [term for term in columns.coded_terms if term in tested or course.along in course.coder.variables([term])]
    return from_rows(columns.kept(term_rows(terms, columns)), columns, "The curves")


def trend_table(course: TimeCourse, cells: Cells, scores: GeneScores, genes: pd.Index, most: int) -> pd.DataFrame:
    """`scores` are of `curve_hypothesis`."""
    if not isinstance(most, int) or most < 1:
        raise InputError(f"max_trends cannot be {most!r}. Give a whole number, such as 6.")
    f, df_num, df = scores.tests()
    pvalues = fdtrc(df_num, df, f)
    moving = np.flatnonzero(pvalues <= _FLAT)
    shapes = _unit(scores.scores[moving])
    trends, fit = np.zeros(len(genes), np.intp), np.full(len(genes), np.nan)
    for number, members in enumerate(sorted(_clusters(shapes, most), key=len, reverse=True), 1):
        trends[moving[members]], fit[moving[members]] = number, shapes[members] @ _unit(shapes[members].mean(axis=0))

    fitted = fit_genes(*cells, course.hypothesis.basis).fitted
    curves = cell_means(fitted - fitted.mean(axis=1, keepdims=True), course.cells.codes)
    labels = [
        ", ".join(filter(None, [course.groups.labels[group], course.say(course.along, course.times, time)]))
        for group, time in zip(course.cells.groups, course.cells.times, strict=True)
    ]
    table = pd.DataFrame({"trend": trends, "correlation": fit, "pvalue": pvalues}, genes)
    table = pd.concat([table, pd.DataFrame(curves, genes, labels)], axis=1)
    return table.take(np.lexsort((pvalues, trends, trends == 0)))


def _clusters(shapes: Floats, most: int) -> list[Indices]:
    """Ward's tree, split from the top for as long as the halves are distinct."""
    from scipy.cluster.hierarchy import ClusterNode, to_tree, ward

    if len(shapes) < 2:
        return [np.arange(1)] * len(shapes)
    open_nodes = [to_tree(ward(shapes))]
    whole: list[ClusterNode] = []
    while open_nodes and len(open_nodes) + len(whole) < most:
        open_nodes.sort(key=lambda node: node.dist)
        node = open_nodes.pop()
        halves = [half for half in (node.left, node.right) if half is not None]
        if halves and _distinct(*(shapes[half.pre_order()] for half in halves)):
            open_nodes += halves
        else:
            whole.append(node)
    return [np.array(node.pre_order()) for node in (*whole, *open_nodes)]


def _distinct(left: Floats, right: Floats) -> bool:
    """Two groups are distinct if their shapes are unlike, or less so but with a clear gap between them."""
    one, other = _unit(left.mean(axis=0)), _unit(right.mean(axis=0))
    if one @ other > _ALIKE or min(len(left), len(right)) < _FEWEST:
        return bool(one @ other < _UNLIKE)
    lows, highs = left @ (other - one), right @ (other - one)
    spread = np.sqrt((len(lows) * lows.var() + len(highs) * highs.var()) / (len(lows) + len(highs) - 2))
    return bool(one @ other < _UNLIKE or highs.mean() - lows.mean() > _GAP * spread)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300))
