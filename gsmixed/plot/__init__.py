"""Figures, on matplotlib. Each function draws on `ax`, or on new axes, and returns them."""

from gsmixed.plot.all_sets import overview, pvalues
from gsmixed.plot.curves import trajectory
from gsmixed.plot.effects import clock, volcano
from gsmixed.plot.graph import ontology
from gsmixed.plot.one_set import blups, gene_contributions, residuals, sample_contributions
from gsmixed.plot.over_time import dots, heatmap
from gsmixed.plot.samples import components, sample_weights

__all__ = [
    "blups",
    "clock",
    "components",
    "dots",
    "gene_contributions",
    "heatmap",
    "ontology",
    "overview",
    "pvalues",
    "residuals",
    "sample_contributions",
    "sample_weights",
    "trajectory",
    "volcano",
]
