"""From single cells to a Study for each cell type, in which a sample is the sum of its cells."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from numbers import Real
from types import SimpleNamespace
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats, Indices, new_directions
from gsmixed.data.cell_numbers import cell_precisions
from gsmixed.data.log import counted
from gsmixed.data.samples import column
from gsmixed.data.single_cells import open_cells, sum_cells
from gsmixed.data.subjects import choose_subject
from gsmixed.errors import InputError, examples, for_each_type
from gsmixed.formula.parsing import names_in
from gsmixed.formula.units import repeated_subjects
from gsmixed.output import source_paths
from gsmixed.study import CELL_TYPE, Study

_FEWEST_SAMPLES = 3


class CellTypes(dict[str, Study]):
    """A Study for each cell type. Every method takes it in place of one Study.

    `n_cells` counts each sample's cells of each type, `dropped` lists the samples that had too few, and `skipped`
    has the reason for each type that has no Study.
    """

    def __init__(
        self, studies: Mapping[str, Study], n_cells: pd.DataFrame, dropped: pd.DataFrame, skipped: Mapping[str, str]
    ) -> None:
        super().__init__(studies)
        self.n_cells, self.dropped, self.skipped = n_cells, dropped, dict(skipped)

    def map(self, change: Callable[[Study], Study]) -> "CellTypes":
        """Each Study changed, such as by `subset`. A type for which that fails is skipped."""
        studies, failed = for_each_type(self, change)
        return CellTypes(studies, self.n_cells, self.dropped, self.skipped | failed)

    def _of_every_gene(self) -> Study:
        """A stand-in for `match_ids` and `prune`: it has the genes of all types, and no real values."""
        study = copy(next(iter(self.values())))
        for name in ("aliases", "labels"):
            stacked = pd.concat([getattr(each, name) for each in self.values()])
            setattr(study, name, stacked[~stacked.index.duplicated()])
        values = np.broadcast_to(np.arange(len(study.samples), dtype=float), (len(study.labels), len(study.samples)))
        return study._with(pd.DataFrame(values, study.labels.index, study.samples.index), None)

    def __repr__(self) -> str:
        lines = [f"{counted(len(self), 'cell type')}, from {counted(int(self.n_cells.sum().sum()), 'cell')}"]
        for name, study in self.items():
            thin = self.dropped["sample"][self.dropped[CELL_TYPE] == name]
            left_out = f"; too few cells in {examples(thin)}" if len(thin) else ""
            lines.append(f"{name}: {len(study.expression):,} genes × {len(study.samples):,} samples{left_out}")
        return "\n".join([*lines, *(f"Skipped {name}: {reason}" for name, reason in self.skipped.items())])


@overload
def pseudobulk(cells: Any, *, sample: str | Sequence[str], by: str, **options: Any) -> CellTypes: ...
@overload
def pseudobulk(cells: Any, *, sample: str | Sequence[str], by: None = None, **options: Any) -> Study: ...
def pseudobulk(
    cells: Any,
    *,
    sample: str | Sequence[str],
    by: str | None = None,
    subject: str | Literal[False] | None = None,
    layer: str | None = None,
    formula: str | None = None,
    min_cells: int = 10,
    **options: Any,
) -> Study | CellTypes:
    """Sum single cells' counts by sample, and prepare them as `Study.from_counts` does.

    Args:
        cells: An AnnData, backed or not, or the path of an h5ad.
        sample: The column of `obs` that names each cell's sample, or several that do so together.
        by: The column of cell types. With it, the result maps each type to a Study.
        subject: As for `Study`.
        layer: The layer of raw counts, if not `X`. `"raw"` is `raw.X`.
        formula: The design, for the filter of genes and for the weights.
        min_cells: A sample with fewer cells of a type is left out of that type.
        options: Further arguments of `Study.from_counts`, such as `time`, `min_count` or `gene_id`.

    The sample table has each column of `obs` that is constant within samples, and `n_cells`.
    """
    if not isinstance(min_cells, Real) or not min_cells >= 1:
        raise InputError(f"min_cells cannot be {min_cells!r}. Give 1 or more.")
    with open_cells(cells, layer) as opened:
        obs, genes = opened.obs, opened.var
        sample_codes, names = _labels(obs, [sample] if isinstance(sample, str) else list(sample))
        type_codes, types = (np.zeros(len(obs), np.intp), [""]) if by is None else _labels(obs, [by])
        labelled = (sample_codes >= 0) & (type_codes >= 0)
        table = _sample_table(obs, sample_codes, names)
        _check_columns(obs, table, sample, by, formula, [subject, options.get("time")])
        pairs = np.where(labelled, type_codes * len(names) + sample_codes, -1)
        present, codes, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
        enough = (present >= 0) & (sizes >= min_cells)
        if not enough.any():
            raise InputError(
                f"No sample has {min_cells:g} cells{' of one type' if by else ''}. Check that {sample!r} names samples "
                "and not cells, or lower min_cells."
            )
        sums = sum_cells(opened, np.where(enough, np.cumsum(enough) - 1, -1)[codes], int(enough.sum()))

    n_cells = np.bincount(pairs[labelled], minlength=len(types) * len(names)).reshape(len(types), -1)
    has_reads = sums.any(axis=1)
    of_type, of_sample = np.divmod(present[enough], len(names))
    unlabelled = [f"Left out {counted(int((~labelled).sum()), 'cell')} with no label."] * (not labelled.all())
    studies, skipped, dropped = {}, {}, []
    for code, name in enumerate(types):
        rows = np.flatnonzero((of_type == code) & has_reads)
        samples = table.assign(n_cells=n_cells[code])
        thin = samples["n_cells"].drop(samples.index[of_sample[rows]])
        dropped += [(name, *each) for each in thin.items()]
        try:
            study = _study(sums[rows], genes, samples.iloc[of_sample[rows]], table, subject, formula, options)
        except InputError as error:
            skipped[name] = str(error)
            continue
        study.preparation[:0] = ["Each sample's counts are the sums over its cells.", *unlabelled]
        if len(thin):
            study.preparation.insert(
                1,
                f"Left out {counted(len(thin), 'sample')} with fewer than {min_cells:g} cells, or no reads: "
                f"{examples(thin.index, 20)}.",
            )
        study.sources += source_paths(cells, getattr(cells, "filename", None))
        studies[name] = study
    if not studies:
        name, reason = next(iter(skipped.items()))
        raise InputError(reason if by is None else f"No cell type can be analysed. For {name!r}: {reason}")
    if by is None:
        return studies[""]
    counts = pd.DataFrame(n_cells.T, table.index, pd.Index(types, name=CELL_TYPE))
    return CellTypes(studies, counts, pd.DataFrame(dropped, columns=[CELL_TYPE, "sample", "n_cells"]), skipped)


def _labels(obs: pd.DataFrame, columns: list[str]) -> tuple[Indices, list[str]]:
    """Each cell's code for its combination of the columns, or -1 if one is empty, and the combinations' names."""
    if not columns:
        raise InputError("sample is empty. Name the column that tells each cell's sample.")
    for name in columns:
        if not isinstance(name, str) or name.lower() not in map(str.lower, map(str, obs.columns)):
            raise InputError(f"The cells have no column {name!r}. Choose from {examples(obs.columns, 30)}.")
    keys = [column(obs, name, complete=False) for name in columns]
    groups = pd.Series(np.arange(len(obs))).groupby(
        [key.mask(key.isin([""])).reset_index(drop=True) for key in keys], observed=True
    )
    names = ["_".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in groups.size().index]
    if len(set(names)) < len(names):
        raise InputError(f"Different values of {examples(columns)} join to one name. Make a column of sample names.")
    return np.asarray(groups.ngroup().fillna(-1), np.intp), names


def _sample_table(obs: pd.DataFrame, codes: Indices, names: list[str]) -> pd.DataFrame:
    """The columns in which all cells of a sample agree."""
    cells = np.flatnonzero(codes >= 0)
    firsts = cells[np.unique(codes[cells], return_index=True)[1]]

    def is_constant(values: pd.Series) -> bool:
        own = pd.factorize(values)[0]
        return bool((own[cells] == own[firsts][codes[cells]]).all())

    table = obs.iloc[firsts][[name for name, values in obs.items() if is_constant(values)]]
    return table.set_axis(pd.Index(names, name=None if "sample" in table else "sample"))


def _check_columns(
    obs: pd.DataFrame, table: pd.DataFrame, sample: object, by: str | None, formula: str | None, named: list[Any]
) -> None:
    """What describes a sample must not differ between its cells."""
    used = {name.lower() for name in [*named, *(names_in(formula) if formula else ())] if name}
    used -= {str(name).lower() for name in (*table, "n_cells")}
    if varying := [name for name in obs if str(name).lower() in used]:
        cure = "Name a column that tells the samples apart, or several, as in sample=['donor', 'time']."
        raise InputError(
            f"Cells with the same {sample!r} differ in {examples(varying)}. "
            + ("Each cell type is analysed on its own, so leave it out of the formula." if by in varying else cure)
        )


def _study(
    sums: Floats,
    genes: pd.DataFrame,
    samples: pd.DataFrame,
    every_sample: pd.DataFrame,
    subject: str | Literal[False] | None,
    formula: str | None,
    options: dict[str, Any],
) -> Study:
    if len(samples) < _FEWEST_SAMPLES:
        raise InputError(
            f"Enough cells are in only {counted(len(samples), 'sample')}, and {_FEWEST_SAMPLES} are needed. "
            "Lower min_cells, or merge cell types."
        )
    summed = SimpleNamespace(X=sums, obs=samples, obs_names=samples.index, var=genes, layers={})
    study = Study.from_counts(summed, formula=formula, subject=subject, check_cells=False, **options)
    # With samples left out, subjects may no longer be evident. They are subjects all the same.
    if subject is None and (evident := choose_subject(every_sample, study.time, None)) not in (None, study.subject):
        study = Study.from_counts(summed, formula=formula, subject=evident, check_cells=False, **options)
        study.notes.append(f"Samples that share a value of {evident!r} were taken to come from one subject.")
    assert study.weights is not None
    basis = study._design(formula) if formula else np.full((len(samples), 1), len(samples) ** -0.5)
    if subjects := repeated_subjects(study):
        basis = np.hstack([basis, new_directions(basis, subjects.indicators)])
    n_cells = study.samples["n_cells"].to_numpy(float)
    factors, share = cell_precisions(study.expression.to_numpy(), study.weights.to_numpy(), basis, n_cells)
    step = f"Samples were also weighted by their number of cells, which was taken to set {share:.0%} of the variance."
    return study._with(study.expression, study.weights * factors, step)
