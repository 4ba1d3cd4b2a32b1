"""The options that all analyses share, and what is done with them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import gsmixed as gs
from gsmixed.errors import InputError, check_alpha
from gsmixed.output import check_output, source_paths, write_tsv

if TYPE_CHECKING:
    import pandas as pd


def option(text: str, *flag: str, **settings: Any) -> Any:
    return Option(*flag, help=text, **settings)


@dataclass(kw_only=True)
class StudyInputs:
    expression: Annotated[Path, option("Genes × samples, or a long table: TSV, CSV, xlsx, GCT, GEO or h5ad.")]
    formula: Annotated[str, option("In the sample table's columns, such as '~ time' or '~ group * time'.")]
    samples: Annotated[Path | None, option("One row a sample, or a CLS file. Optional if the expression has it.")] = (
        None
    )
    subject: Annotated[str | None, option("Column of subject ids. By default, one that evidently holds them.")] = None
    no_subject: Annotated[bool, option("The samples are independent.", "--no-subject")] = False
    test: Annotated[str | None, option("Terms to test, joined by '+'. By default, the last and its like.")] = None
    time: Annotated[str | None, option("The time column, if its name does not say so.")] = None
    counts: Annotated[bool, option("The values are RNA-seq counts: filter, normalise and weight them.", "--counts")] = (
        False
    )
    intensities: Annotated[bool, option("The values are unlogged: take log2(value + 1).", "--intensities")] = False
    check_scale: Annotated[bool, option("Refuse values that look unlogged.")] = True
    weights: Annotated[Path | None, option("Precisions, shaped like the expression.")] = None
    layer: Annotated[str | None, option("The h5ad layer to use.")] = None
    pseudobulk: Annotated[
        list[str] | None, option("The h5ad holds single cells: sum them by this column of samples. Repeat for several.")
    ] = None
    cell_type: Annotated[str | None, option("With --pseudobulk, analyse each value of this column.")] = None
    min_cells: Annotated[int, option("With --pseudobulk, leave out samples with fewer cells.")] = 10
    check_cells: Annotated[bool, option("Refuse samples that look like single cells.")] = True
    probes: Annotated[
        Path | None, option("Table of probe and gene: a gene is its probes' median, or for counts their sum.")
    ] = None
    merge_genes: Annotated[bool, option("Merge rows that have the same name, in that way.", "--merge-genes")] = False
    gene_id: Annotated[str | None, option("The expression's column of gene ids, if not the first.")] = None
    quantity: Annotated[str | None, option("Which values to read, where a sample has several, such as iBAQ.")] = None
    zeros: Annotated[Literal["missing", "value"] | None, option("What a 0 is, where the values leave that open.")] = (
        None
    )
    drop_unlisted: Annotated[bool, option("Leave out samples that the sample table lacks.", "--drop-unlisted")] = False
    baseline: Annotated[bool, option("Standardize each gene to its first time.", "--baseline")] = False
    baseline_within: Annotated[str | None, option("The same, within each level of this column.")] = None
    covariate_gene: Annotated[list[str] | None, option("A gene that the formula names. Repeat for several.")] = None

    @property
    def files(self) -> list[Path]:
        return source_paths(*(value for value in vars(self).values() if isinstance(value, Path)))

    def study(self) -> "gs.Study | gs.CellTypes":
        if self.counts + self.intensities + bool(self.weights) > 1 or (self.counts and self.zeros == "missing"):
            raise InputError("Give one of --counts, --intensities and --weights. A count of 0 is never missing.")
        if self.subject and self.no_subject:
            raise InputError("--subject and --no-subject contradict each other. Give one of them.")
        names = ("time", "layer", "probes", "merge_genes", "gene_id", "quantity", "drop_unlisted")
        reading: dict[str, Any] = {name: getattr(self, name) for name in names}
        reading["subject"] = False if self.no_subject else self.subject
        formula = None if self.covariate_gene else self.formula
        if self.pseudobulk or self.cell_type:
            return self._summed_cells(formula, reading)
        reading |= {"samples": self.samples, "check_cells": self.check_cells}
        if self.counts:
            study = gs.Study.from_counts(self.expression, formula=formula, **reading)
        elif self.intensities:
            study = gs.Study.from_intensities(self.expression, zeros=self.zeros, **reading)
        else:
            study = gs.Study(
                self.expression, weights=self.weights, check_scale=self.check_scale, zeros=self.zeros, **reading
            )
        return self._transformed(study)

    def _summed_cells(self, formula: str | None, reading: dict[str, Any]) -> "gs.Study | gs.CellTypes":
        if not self.pseudobulk:
            raise InputError("--cell-type needs --pseudobulk COLUMN, which names each cell's sample.")
        if self.samples or self.intensities or self.weights:
            raise InputError("--pseudobulk takes counts and samples from the h5ad. Leave out the other inputs.")
        reading |= {"sample": self.pseudobulk, "formula": formula, "min_cells": self.min_cells}
        if self.cell_type is None:
            return self._transformed(gs.pseudobulk(self.expression, **reading))
        return gs.pseudobulk(self.expression, by=self.cell_type, **reading).map(self._transformed)

    def _transformed(self, study: "gs.Study") -> "gs.Study":
        if self.baseline or self.baseline_within:
            study = study.standardize_to_baseline(self.baseline_within)
        return study.with_gene_covariates(self.covariate_gene) if self.covariate_gene else study


@dataclass(kw_only=True)
class Inputs(StudyInputs):
    gene_sets: Annotated[Path | None, option("GMT, GMX, JSON, or a table of sets, genes and perhaps weights.")] = None
    ontology: Annotated[Path | None, option("OBO file, whose terms become the sets. Needs --annotations.")] = None
    annotations: Annotated[Path | None, option("GAF file, gene2go, or a table of genes and terms.")] = None
    taxon: Annotated[int | None, option("One species of NCBI's gene2go, such as 9606 or 10090.")] = None
    namespace: Annotated[str | None, option("One branch of the ontology, such as biological_process.")] = None
    prune: Annotated[bool, option("Drop a term whose parent is within the size limits.", "--prune")] = False
    strip_versions: Annotated[
        bool, option("Ignore the version in ids like ENSG00000141510.17.", "--strip-versions")
    ] = False
    fold_case: Annotated[bool, option("Ignore the letter case of gene ids.", "--fold-case")] = False
    id_map: Annotated[Path | None, option("Table that pairs the expression's ids with the sets'.")] = None
    min_size: Annotated[int, option("Skip sets with fewer measured genes.")] = 5
    max_size: Annotated[int, option("Skip sets with more measured genes.")] = 500

    def arguments(self) -> dict[str, Any]:
        """Those that every method takes."""
        study = self.study()
        sizes = {"min_size": self.min_size, "max_size": self.max_size}
        return {"study": study, "gene_sets": self._sets(study), "formula": self.formula, "test": self.test, **sizes}

    def _sets(self, studies: "gs.Study | gs.CellTypes") -> "gs.GeneSets":
        study = studies._of_every_gene() if isinstance(studies, dict) else studies
        if not self.ontology and (self.prune or self.namespace or self.annotations or self.taxon):
            raise InputError("--annotations, --taxon, --namespace and --prune need --ontology. Give its OBO file.")
        terms = None if self.ontology is None else gs.read_ontology(self.ontology, namespace=self.namespace)
        if self.gene_sets and not self.annotations:
            sets = gs.read_gene_sets(self.gene_sets)
        elif terms and self.annotations and not self.gene_sets:
            sets = terms.gene_sets(self.annotations, taxon=self.taxon)
        else:
            raise InputError("Give the sets once: with --gene-sets, or with --ontology and --annotations.")
        if self.strip_versions or self.fold_case or self.id_map:
            sets = gs.match_ids(
                sets, study, strip_versions=self.strip_versions, fold_case=self.fold_case, id_map=self.id_map
            )
        return terms.prune(sets, study, self.min_size, self.max_size) if terms and self.prune else sets


@dataclass(kw_only=True)
class Outputs:
    out: Annotated[Path | None, option("Save the whole table here, as TSV.")] = None
    report: Annotated[Path | None, option("Save an HTML report here.")] = None
    rhythms_out: Annotated[Path | None, option("Save each rhythm's amplitude and peak here, as TSV.")] = None
    top: Annotated[int, option("How many rows to print.", min=0)] = 10
    alpha: Annotated[float, option("The largest adjusted p that counts as significant.")] = 0.05
    title: Annotated[str | None, option("The report's heading. By default, the question.")] = None
    time_unit: Annotated[str | None, option("Time's unit in the report, such as hours.")] = None

    def check(self, inputs: StudyInputs | None, *others: Path | None) -> None:
        """Before the work, so that none of it is lost."""
        check_alpha(self.alpha)
        if self.rhythms_out and not (inputs and "rhythm" in inputs.formula):
            raise InputError("--rhythms-out needs a rhythm in the formula, as in '~ group * rhythm(time, period=24)'.")
        paths = [path for path in (self.out, self.report, self.rhythms_out, *others) if path]
        for path in paths:
            check_output(path, inputs.files if inputs else [])
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("Two outputs have the same name. Give each its own.")

    def deliver(self, result: Any, *tables: tuple[Path | None, Callable[[], "pd.DataFrame"]]) -> None:
        """The tables come first, so that a report that fails loses none."""
        from gsmixed.cli.terminal import print_result

        if self.out:
            result.to_tsv(self.out)
        print_result(result, self.top, self.alpha)
        print(f"Saved the whole table to {self.out}." if self.out else "Add --out FILE to save the whole table.")
        for path, table in (*tables, (self.rhythms_out, result.rhythms)):
            if path:
                write_tsv(table(), path)
        if self.report:
            result.report(self.report, title=self.title, time_unit=self.time_unit, alpha=self.alpha)
            print(f"Saved the report to {self.report}.")


def check_contrasts(compare: list[str] | None, by: list[str] | None, out: Path | None) -> None:
    if bool(compare) != bool(out) or (by and not compare):
        raise InputError("Contrasts need both --compare COLUMN and --contrasts-out FILE.")


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offers each field of the command's `Inputs` and `Outputs` parameters as an option of its own."""
    own = inspect.signature(command).parameters
    groups = {name: each.annotation for name, each in own.items() if each.annotation in (StudyInputs, Inputs, Outputs)}

    @wraps(command)
    def spread(**values: Any) -> None:
        grouped = {
            name: kind(**{each.name: values.pop(each.name) for each in fields(kind)}) for name, kind in groups.items()
        }
        command(**grouped, **values)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, each in own.items()
        for parameter in (inspect.signature(groups[name]).parameters.values() if name in groups else [each])
    ]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread
