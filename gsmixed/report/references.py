"""The works that the methods text may cite, beyond those that a method gives itself."""

import re
from collections.abc import Iterable

# Each work, under a pattern for the words that call for it.
_WORKS = {
    "Benjamini and Hochberg": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, 289-300.",
    "Benjamini and Yekutieli": "Benjamini Y, Yekutieli D (2001). The control of the false discovery rate in multiple "
    "testing under dependency. Annals of Statistics 29, 1165-1188.",
    "Chen et al": "Chen Y, Lun ATL, Smyth GK (2016). From reads to genes to pathways: differential expression analysis "
    "of RNA-Seq experiments using Rsubread and the edgeR quasi-likelihood pipeline. F1000Research 5, 1438.",
    "Goeman and Mansmann": "Goeman JJ, Mansmann U (2008). Multiple testing on the directed acyclic graph of Gene "
    "Ontology. Bioinformatics 24, 537-544.",
    "Holm 1979": "Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of "
    "Statistics 6, 65-70.",
    r"\bvoom\b": "Law CW, Chen Y, Shi W, Smyth GK (2014). voom: precision weights unlock linear model analysis tools "
    "for RNA-seq read counts. Genome Biology 15, R29.",
    "Ritchie et al. 2006": "Ritchie ME, Diyagama D, Neilson J, van Laar R, Dobrovic A, Holloway A, Smyth GK (2006). "
    "Empirical array quality weights in the analysis of microarray data. BMC Bioinformatics 7, 261.",
    r"\bTMM\b": "Robinson MD, Oshlack A (2010). A scaling normalization method for differential expression analysis "
    "of RNA-seq data. Genome Biology 11, R25.",
    "Westfall and Young": "Westfall PH, Young SS (1993). Resampling-Based Multiple Testing. Wiley.",
}

# Methods that the data's preparation names without a citation.
_CITATIONS = {
    "edgeR's filter": "Chen et al. 2016",
    "TMM": "Robinson and Oshlack 2010",
    "voom weights": "Law et al. 2014",
}


def with_citations(sentence: str) -> str:
    for method, citation in _CITATIONS.items():
        if citation not in sentence:
            sentence = sentence.replace(method, f"{method} ({citation})", 1)
    return sentence


def cited_in(text: str, given: Iterable[str]) -> list[str]:
    """The `given` references and those that `text` calls for, in order, each once."""
    return sorted({*(work for pattern, work in _WORKS.items() if re.search(pattern, text)), *given})
