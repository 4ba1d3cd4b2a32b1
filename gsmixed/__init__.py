"""Which gene sets change over a time course, and which genes drive them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gsmixed import datasets, engine, plot, sets
    from gsmixed.cell_types import CellTypes, pseudobulk
    from gsmixed.data.gene_sets import GeneSets, read_gene_sets
    from gsmixed.data.identifiers import match_ids
    from gsmixed.data.merging import collapse_probes
    from gsmixed.data.ontology import Ontology, read_ontology
    from gsmixed.errors import InputError, InputWarning
    from gsmixed.formula.contrasts import Contrast, at
    from gsmixed.methods.across_types import CellTypeResults
    from gsmixed.methods.ancova import AncovaResult, global_ancova
    from gsmixed.methods.competitive import competitive
    from gsmixed.methods.fisher import FisherResult, fisher
    from gsmixed.methods.genes import gene_tests
    from gsmixed.methods.genes_result import GeneResult
    from gsmixed.methods.lmm import lmm
    from gsmixed.methods.lmm_result import LmmResult
    from gsmixed.methods.mixed import mixed_model
    from gsmixed.methods.mixed_result import MixedModelResult
    from gsmixed.methods.result import SetResult
    from gsmixed.study import Study

__version__ = "0.2.0"
__all__ = [
    "AncovaResult",
    "CellTypeResults",
    "CellTypes",
    "Contrast",
    "FisherResult",
    "GeneResult",
    "GeneSets",
    "InputError",
    "InputWarning",
    "LmmResult",
    "MixedModelResult",
    "Ontology",
    "SetResult",
    "Study",
    "at",
    "collapse_probes",
    "competitive",
    "datasets",
    "engine",
    "fisher",
    "gene_tests",
    "global_ancova",
    "lmm",
    "match_ids",
    "mixed_model",
    "plot",
    "pseudobulk",
    "read_gene_sets",
    "read_ontology",
    "sets",
]

# Loaded on first use, so that the command line's help need not wait for JAX.
_HOMES = {
    "AncovaResult": "methods.ancova",
    "CellTypeResults": "methods.across_types",
    "CellTypes": "cell_types",
    "Contrast": "formula.contrasts",
    "FisherResult": "methods.fisher",
    "GeneResult": "methods.genes_result",
    "GeneSets": "data.gene_sets",
    "InputError": "errors",
    "InputWarning": "errors",
    "LmmResult": "methods.lmm_result",
    "MixedModelResult": "methods.mixed_result",
    "Ontology": "data.ontology",
    "SetResult": "methods.result",
    "Study": "study",
    "at": "formula.contrasts",
    "collapse_probes": "data.merging",
    "competitive": "methods.competitive",
    "fisher": "methods.fisher",
    "gene_tests": "methods.genes",
    "global_ancova": "methods.ancova",
    "lmm": "methods.lmm",
    "match_ids": "data.identifiers",
    "mixed_model": "methods.mixed",
    "pseudobulk": "cell_types",
    "read_gene_sets": "data.gene_sets",
    "read_ontology": "data.ontology",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gsmixed.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"gsmixed.{name}")
    raise AttributeError(f"module 'gsmixed' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
