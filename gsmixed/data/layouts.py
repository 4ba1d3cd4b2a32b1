"""Brings a table to one row a gene. The sample table's names tell its layout, and which columns are samples."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from gsmixed.data.cells import as_names, to_numbers
from gsmixed.data.gene_columns import ID_NAME, SYMBOL_NAME, choose_ids, has_fractions, id_columns, named_column
from gsmixed.data.log import Log, counted
from gsmixed.data.sheets import Naming, Sheet, refuse_repeats
from gsmixed.data.tables import column_names, find_column, may_number_rows
from gsmixed.data.unlisted import unlisted_samples
from gsmixed.errors import InputError, examples

_MEASUREMENTS = ("npx", "pg maxlfq", "pg quantity", "values?|expression|expr|counts?|abundance|intensity")
_INSPECTED_ROWS = 2_000
_MOST_NAME_COLUMNS = 30


class Choices(NamedTuple):
    """What settles an ambiguous table. `Study` documents them."""

    gene_id: str | None = None
    quantity: str | None = None
    drop_unlisted: bool = False


class Layout(NamedTuple):
    """The first two have one row a gene."""

    annotation: pd.DataFrame
    cells: pd.DataFrame  # one column a sample
    samples: pd.DataFrame | None
    ids: int | None  # the column of `annotation`


def lay_out(table: pd.DataFrame, sheet: Sheet | None, choices: Choices, log: Log, annotations: int = 0) -> Layout:
    """`annotations` is how many columns come before the samples, where the format says so."""
    if sheet is None:
        return _wide(table, _numeric_columns(table, annotations, choices), None, choices)
    headers = [""] * annotations + table.columns[annotations:].tolist()
    naming = sheet.find(headers, choices.quantity)
    is_clear = 2 * naming.found > len(sheet.table) and 2 * naming.found >= min(table.shape[1], 2 * _MOST_NAME_COLUMNS)
    if not is_clear and not annotations:
        place, down = _names_down_a_column(table, sheet)
        if down.found >= max(naming.found, 1):
            is_long = 2 * table.iloc[:, place].nunique() <= len(table)
            return (_long if is_long else _transposed)(table, place, sheet, down, choices, log)
    places = sorted(set(naming.matches.values()))
    chosen = {headers[place] for place in places}
    refuse_repeats(table.columns[table.columns.isin(chosen)], "The expression table's header", "Give each its own.")
    numeric = _numeric_columns(table, annotations, choices, known=places)
    unlisted = unlisted_samples(table, numeric, places, log)
    samples = sheet.align(naming, headers, _settle(unlisted, choices.drop_unlisted, log), log)
    if naming.inside:
        log.notes.append(f"Sample {samples.index[0]!r} was read from the column {headers[places[0]]!r}, and so on.")
    return _wide(table, places, samples, choices)


def _wide(table: pd.DataFrame, places: list[int], samples: pd.DataFrame | None, choices: Choices) -> Layout:
    others = np.setdiff1d(np.arange(table.shape[1]), places)
    annotation = pd.concat(
        [table.iloc[:, :0], *(table.iloc[:, k] for k in others.tolist())], axis=1
    )  # copies no sample
    if choices.gene_id is None:
        ids = choose_ids(annotation, is_first=0 in others)
    else:
        ids = named_column(annotation, choices.gene_id, "gene_id")
    return Layout(annotation, _without(table, others.tolist()), samples, ids)


def _without(table: pd.DataFrame, places: list[int]) -> pd.DataFrame:
    """Deleting a few columns spares the copy that selecting the others would make."""
    if len(places) > _MOST_NAME_COLUMNS:
        return table.iloc[:, np.delete(np.arange(table.shape[1]), places)]
    rest = table.copy(deep=False)
    rest.columns = pd.RangeIndex(table.shape[1])
    for place in places:
        del rest[place]
    rest.columns = table.columns.delete(places)
    return rest


def _numeric_columns(
    table: pd.DataFrame, annotations: int, choices: Choices, known: list[int] | None = None
) -> list[int]:
    """Those that mostly hold numbers, other than ids. `known` samples need no look."""

    def holds_numbers(place: int) -> bool:
        cells = table.iloc[:, place]
        if cells.dtype.kind in "fiu":
            return known is None or bool(cells.notna().any())  # with no sheet, an empty sample is kept
        try:
            numbers, unreadable = to_numbers(cells.iloc[:_INSPECTED_ROWS], "")
        except InputError:  # their commas are unclear
            return True
        return numbers.count() >= max(len(unreadable), 1)

    def names_genes(place: int) -> bool:
        if place == 0 or table.columns[place] == choices.gene_id:
            return place > 0 or not has_fractions(table.iloc[:, 0])
        return bool(re.fullmatch(ID_NAME, names[place]) and id_columns(table.iloc[:, [place]]))

    names, skipped = column_names(table), set(known or ())
    places = (place for place in range(annotations, table.shape[1]) if place not in skipped)
    return [place for place in places if holds_numbers(place) and not names_genes(place)]


def _settle(unlisted: list[str], drop: bool, log: Log) -> list[str]:
    """Those that stay an error."""
    if drop and unlisted:
        log.preparation.append(
            f"Left out {counted(len(unlisted), 'sample')} that the sample table does not list: {examples(unlisted)}."
        )
    return [] if drop else unlisted


def _distinct(cells: pd.Series) -> list[str]:
    return as_names(cells.drop_duplicates()).unique().tolist()


def _names_down_a_column(table: pd.DataFrame, sheet: Sheet) -> tuple[int, Naming]:
    places = [
        place
        for place, dtype in enumerate(table.dtypes)
        if dtype.kind == "O" or place == 0 or "sample" in table.columns[place].lower()
    ][:_MOST_NAME_COLUMNS]
    places = [place for place in places if table.iloc[:, place].nunique() <= 10 * len(sheet.table) + 100]
    best, found = (0.0, 0.0), (0, Naming(0, {}, False))
    for place in sorted(places, key=lambda place: may_number_rows(table.iloc[:, place])):
        labels = _distinct(table.iloc[:, place])
        naming = sheet.find(labels)
        matched = {labels[label] for label in naming.matches.values()}
        fit = (len(matched) / max(len(sheet.table), 1), len(matched) / max(len(labels), 1))
        # Row numbers, times and numeric gene ids share numbers by chance.
        counting = may_number_rows(table.iloc[:, place]) and may_number_rows(sheet.table.iloc[:, naming.column])
        by_chance = all(map(str.isdigit, matched)) and (fit[1] <= 0.5 or counting)
        if fit[0] > 0.5 and fit > best and not by_chance:
            best, found = fit, (place, naming)
    return found


def _transposed(table: pd.DataFrame, place: int, sheet: Sheet, naming: Naming, choices: Choices, log: Log) -> Layout:
    labels = as_names(table.iloc[:, place])
    refuse_repeats(labels, "The expression table, whose rows are samples,", "Give each sample its own name.")
    rows = sorted(set(naming.matches.values()))
    unlisted = _settle(labels.delete(rows).tolist(), choices.drop_unlisted, log)
    samples = sheet.align(naming, labels.tolist(), unlisted, log)
    is_gene = np.array([dtype.kind in "fiu" for dtype in table.dtypes])
    for other in np.flatnonzero(~is_gene).tolist():
        numbers, unreadable = to_numbers(table.iloc[:, other], "the expression table")
        is_gene[other] = numbers.count() > len(unreadable)
    is_gene &= ~table.columns.isin([*sheet.table.columns, table.columns[place]])
    is_gene[0] &= not may_number_rows(table.iloc[:, 0])
    log.notes.append("The expression table has one row a sample, and was transposed.")
    if passed := [name for name in table.columns[~is_gene] if name and name != table.columns[place]]:
        log.notes.append(f"Passed over columns that are not genes: {examples(passed)}.")
    cells = pd.DataFrame(table.loc[:, is_gene].to_numpy()[rows].T)
    return Layout(pd.DataFrame({"gene": table.columns[is_gene]}), cells.set_axis(labels[rows], axis=1), samples, 0)


def _long(table: pd.DataFrame, place: int, sheet: Sheet, naming: Naming, choices: Choices, log: Log) -> Layout:
    """One row a measurement, as Olink writes. Such exports carry control samples, which no sample table lists."""
    labels, chosen = pd.Index(_distinct(table.iloc[:, place])), sorted(set(naming.matches.values()))
    samples = sheet.align(naming, labels.tolist(), [], log)
    _settle(labels.delete(chosen).tolist(), True, log)
    if len(chosen) < len(labels) and not choices.drop_unlisted:
        log.doubts.append(f"The sample table does not list {examples(labels.delete(chosen))}, which were left out.")
    columns = labels[chosen].get_indexer(as_names(table.iloc[:, place]))
    table = table.iloc[columns >= 0, np.arange(table.shape[1]) != place]
    columns = columns[columns >= 0]
    ids = (
        _feature_column(table, columns) if choices.gene_id is None else named_column(table, choices.gene_id, "gene_id")
    )
    rows, genes = pd.factorize(as_names(table.iloc[:, ids]))
    fixed = [k for k in range(table.shape[1]) if k == ids or _depends_on(table.iloc[:, k], rows)]
    if choices.quantity is None:
        measured = _measurement_column(table, [k for k in range(table.shape[1]) if k not in fixed], columns)
    else:
        measured = named_column(table, choices.quantity, "quantity")
    entries = pd.DataFrame({"row": rows, "column": columns, "value": table.iloc[:, measured].to_numpy()})
    entries = entries.drop_duplicates()
    if len(twice := entries[entries.duplicated(["row", "column"])]):
        raise InputError(
            f"The expression table has several values of {genes[twice['row'].iloc[0]]!r} for sample "
            f"{samples.index[twice['column'].iloc[0]]!r}. Keep one, or name other ids with gene_id= (--gene-id)."
        )
    cells = entries.pivot(index="row", columns="column", values="value").set_axis(labels[chosen], axis=1)
    log.notes.append(f"The expression table has one row a measurement. The values are its {table.columns[measured]!r}.")
    annotation = table.iloc[np.unique(rows, return_index=True)[1], fixed].reset_index(drop=True)
    return Layout(annotation, cells.reset_index(drop=True), samples, fixed.index(ids))


def _depends_on(cells: pd.Series, codes: np.ndarray) -> bool:
    """Whether a column has one value for each code."""
    own = pd.factorize(cells)[0]
    first = np.unique(codes, return_index=True)[1]
    return bool((own == own[first[codes]]).all())


def _feature_column(table: pd.DataFrame, samples: np.ndarray) -> int:
    """Of the columns that recur across samples, the one that best tells a sample's rows apart. Symbols win a tie."""
    names = column_names(table)
    fits = {}
    for place in id_columns(table):
        codes, found = pd.factorize(table.iloc[:, place])
        if len(found) < len(table) or samples.max() == 0:
            pairs = len(pd.unique((codes * (samples.max() + 1) + samples)[codes >= 0]))
            fits[place] = (pairs, -len(found), bool(re.fullmatch(SYMBOL_NAME, names[place])))
    if not fits:
        raise InputError(
            "The expression table repeats its samples, but no column names genes. Give gene_id= (--gene-id)."
        )
    return max(fits, key=fits.__getitem__)


def _measurement_column(table: pd.DataFrame, varying: list[int], samples: np.ndarray) -> int:
    numeric = _numeric_columns(table, 0, Choices())
    places = [place for place in varying if place in numeric and not _depends_on(table.iloc[:, place], samples)]
    usual = 0 if len(places) == 1 else find_column(table.iloc[:, places], *_MEASUREMENTS)
    if usual is None:
        raise InputError(
            "The expression table has one row a measurement, and it is unclear which column holds it. "
            f"Choose with quantity= (--quantity), from {examples(table.columns[places or varying], 12)}."
        )
    return places[usual]
