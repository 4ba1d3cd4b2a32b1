"""Real example data. `flu_files/NOTICE.md` gives the credit and the terms."""

from pathlib import Path
from typing import NamedTuple

from gsmixed.data.gene_sets import GeneSets, read_gene_sets
from gsmixed.study import Study

__all__ = ["Example", "flu"]

_FLU_FILES = Path(__file__).with_name("flu_files")


class Example(NamedTuple):
    study: Study
    gene_sets: GeneSets


def flu(*, independent: bool = False) -> Example:
    """Blood of 17 people given influenza (Huang et al. 2011, GSE30550), and GO biological processes.

    The study has 4,147 genes and 252 arrays, at 15 times from 0 to 108 hours. Its `group` is "sx"
    for people who fell ill and "asx" for the others.

    With `independent`, each person gives one array, and each group's are spread evenly over the times.
    """
    study = Study(_FLU_FILES / "expression.tsv.gz", _FLU_FILES / "samples.tsv", subject="subject")
    if independent:
        chosen = []
        for _, group in study.samples.groupby("group"):
            people = group.groupby("subject")["time"]
            for number, (_, times) in enumerate(people):
                wanted = group["time"].max() * number / (len(people) - 1)
                chosen.append((times - wanted).abs().idxmin())
        study = Study(study.expression[chosen], study.samples.loc[chosen])
    return Example(study, read_gene_sets(_FLU_FILES / "go_bp.gmt.gz"))
