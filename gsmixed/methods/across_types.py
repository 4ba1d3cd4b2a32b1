"""Runs a method on each cell type, and adjusts its p-values across them all."""

import html
from collections.abc import Callable, Mapping
from functools import partial, wraps
from inspect import signature
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np
import pandas as pd

from gsmixed.data.gene_sets import read_gene_sets
from gsmixed.data.log import counted
from gsmixed.errors import InputError, examples, for_each_type
from gsmixed.methods.multiplicity import adjust_pvalues
from gsmixed.output import FilePath, write_tsv
from gsmixed.study import CELL_TYPE, Study

_FAMILY_WISE = ("maxt", "focus")  # need more than p-values, so each type gets an equal share of the level
_TABLES = ("contrasts", "genes", "rhythms", "scores", "trends", "trajectory", "variances", "variance_shares", "skipped")

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class CellTypeResults(Generic[_Result]):
    """One method's results in several cell types.

    `table` has a leading level for the type, and `padj` is across all types. `results` maps each type to its own
    result, with that same `padj`; so does `result[name]`. `failed` has the reason for each type that has none.
    Members that give a table, such as `contrasts` and `rhythms`, give that of all types.
    """

    def __init__(self, results: Mapping[str, _Result], table: pd.DataFrame, failed: Mapping[str, str]) -> None:
        self.results, self.table, self.failed = dict(results), table, dict(failed)
        self._each = cast(dict[str, Any], self.results)
        first: Any = next(iter(self._each.values()))
        self.method, self.test, self.settings = first.method, first.test, first.settings
        self._inputs = [path for each in self._each.values() for path in each._inputs]

    @property
    def methods_sentences(self) -> list[str]:
        sentences = ["Each cell type was analysed on its own."]
        if self.failed:
            sentences.append(f"There was no result for {examples(self.failed, len(self.failed))}.")
        if self.settings["adjust"] in _FAMILY_WISE:
            sentences.append("The error rate was shared equally between the cell types.")
        return sentences

    def __getitem__(self, name: str) -> _Result:
        if name in self.failed:
            raise InputError(f"There is no result for {name!r}. {self.failed[name]}")
        if name not in self.results:
            raise InputError(f"There is no cell type {name!r}. Choose from {examples(self.results, 30)}.")
        return self.results[name]

    def __iter__(self) -> Any:
        return iter(self.results)

    def __getattr__(self, name: str) -> Any:
        kind = None if name.startswith("_") else next(iter(self._each.values()))
        if kind is None or not (hasattr(type(kind), name) or name in vars(kind)):
            raise AttributeError(f"A result over cell types has no attribute {name!r}.")
        if name not in _TABLES:
            example = f"result[{next(iter(self.results))!r}]"
            raise AttributeError(f"Each cell type has its own {name!r}. Choose one, as in {example}.")
        return partial(self._stacked, name) if callable(getattr(type(kind), name, None)) else self._stacked(name)

    def _stacked(self, member: str, /, *arguments: Any, **options: Any) -> pd.DataFrame:
        """A type that lacks the set or the contrast is left out."""

        def table_of(result: Any) -> Any:
            found = getattr(result, member)
            return found(*arguments, **options) if callable(found) else found

        table = pd.concat(for_each_type(self._each, table_of)[0], names=[CELL_TYPE])
        for suffix in ("", "_change"):
            if f"padj{suffix}" in table and member != "genes":  # those are adjusted within their set
                table[f"padj{suffix}"] = adjust_pvalues(table[f"pvalue{suffix}"].to_numpy(), "bh")
        return table

    def to_tsv(self, path: FilePath) -> None:
        """Save `table`, whole or not at all, in a form that a spreadsheet opens safely."""
        write_tsv(self.table, path, self._inputs)

    def report(self, path: FilePath, **options: Any) -> None:
        """Save one offline HTML page with every cell type. The options are those of `SetResult.report`."""
        from gsmixed.report import write_report

        write_report(self, path, self._inputs, **options)

    def summary(self, alpha: float = 0.05) -> str:
        """What holds for all cell types, then what is particular to each."""
        lines = {name: result.summary(alpha).splitlines() for name, result in self._each.items()}
        shared = [line for line in next(iter(lines.values())) if all(line in each for each in lines.values())]
        text = [
            *shared,
            f"Ran {counted(len(self.table), 'test')} in {counted(len(lines), 'cell type')}, and adjusted across them "
            f"all: {(self.table['padj'] <= alpha).sum():,} have an adjusted p of {alpha:g} or less.",
        ]
        for name, own in lines.items():
            text += [f"{name}:", *(f"  {line}" for line in own if line not in shared)]
        return "\n".join([*text, *(f"No result for {name}: {reason}" for name, reason in self.failed.items())])

    def overview(self, top: int | None = 10) -> pd.DataFrame:
        """The top rows of `table`, in the columns that matter most."""
        rows = pd.concat({name: result.overview(None) for name, result in self._each.items()}, names=[CELL_TYPE])
        return rows.loc[self.table.index[:top]].fillna(dict.fromkeys(rows.select_dtypes(object), ""))

    def __repr__(self) -> str:
        return f"{self.summary()}\n\n{self.overview().to_string(float_format='{:.3g}'.format, max_colwidth=50)}"

    def _repr_html_(self) -> str:
        table = self.overview().to_html(float_format="{:.3g}".format)
        return f'<div class="tex2jax_ignore mathjax_ignore"><pre>{html.escape(self.summary())}</pre>{table}</div>'


class Method(Protocol[_Arguments, _Result]):
    @overload
    def __call__(self, study: Study, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result: ...
    @overload
    def __call__(
        self, study: Mapping[str, Study], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> CellTypeResults[_Result]: ...


def over_cell_types(method: Callable[Concatenate[Study, _Arguments], _Result]) -> Method[_Arguments, _Result]:
    """Lets a method take a mapping from cell type to Study, in place of its Study."""

    @wraps(method)
    def run(study: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(study, Mapping):
            return method(study, *arguments, **options)
        if not study or not all(isinstance(each, Study) for each in study.values()):
            raise InputError("The first argument must be a Study, or map cell types to one each, as pseudobulk gives.")
        given = signature(method).bind(study, *arguments, **options).arguments
        if "gene_sets" in given:
            given["gene_sets"] = read_gene_sets(given["gene_sets"])
        call: Callable[..., Any] = method
        results, failed = for_each_type(study, lambda own: call(**given | {"study": own}))
        return CellTypeResults(results, _adjust_together(results), getattr(study, "skipped", {}) | failed)

    return cast(Method[_Arguments, _Result], run)


def _adjust_together(results: Mapping[str, Any]) -> pd.DataFrame:
    """The table of all types. Each result's own `padj` is replaced, so that its figures agree with it."""
    table = pd.concat({name: result.table for name, result in results.items()}, names=[CELL_TYPE])
    adjust = next(iter(results.values())).settings["adjust"]
    if adjust in _FAMILY_WISE:
        table["padj"] = (table["padj"] * len(results)).clip(upper=1)
    else:
        table["padj"] = adjust_pvalues(table["pvalue"].to_numpy(), adjust)
    ends = np.cumsum([len(result.table) for result in results.values()])
    for result, padj in zip(results.values(), np.split(table["padj"].to_numpy(), ends[:-1]), strict=True):
        result.table = result.table.assign(padj=padj)
    return table.sort_values("pvalue", kind="stable")
