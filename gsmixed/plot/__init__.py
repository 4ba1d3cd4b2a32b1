"""Figures, on matplotlib. Each function draws on `ax`, or on new axes, and returns them."""

from gsmixed.plot.all_sets import heatmap, overview, pvalues
from gsmixed.plot.graph import ontology
from gsmixed.plot.one_set import blups, gene_contributions, residuals, sample_contributions, trajectory

__all__ = [
    "blups",
    "gene_contributions",
    "heatmap",
    "ontology",
    "overview",
    "pvalues",
    "residuals",
    "sample_contributions",
    "trajectory",
]
