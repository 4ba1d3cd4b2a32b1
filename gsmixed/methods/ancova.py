"""GlobalANCOVA (Hummel et al. 2008): does any gene of a set respond?"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from gsmixed.arrays import Floats
from gsmixed.batch.chunks import gather
from gsmixed.batch.parallel import serial_blas
from gsmixed.batch.progress import showing_progress
from gsmixed.data.gene_sets import GeneSetSource
from gsmixed.data.samples import column, levels
from gsmixed.errors import InputError, examples
from gsmixed.formula.hypothesis import Test
from gsmixed.formula.parsing import Formula, Term, label, parse_fixed_formula, quote, write_terms
from gsmixed.methods import statements
from gsmixed.methods.across_types import over_cell_types
from gsmixed.methods.ancova_fit import AncovaFit
from gsmixed.methods.ancova_tests import Method, Options, Tester, build_tester
from gsmixed.methods.focus_level import focus_level
from gsmixed.methods.membership import Membership, match_sets
from gsmixed.methods.multiplicity import adjust_pvalues
from gsmixed.methods.question import ask
from gsmixed.methods.result import Analysis, SetResult, as_list, check_option, set_table
from gsmixed.methods.scaling import set_cells
from gsmixed.study import Study

AncovaAdjustment = Literal["bh", "by", "holm", "maxt", "focus"]

MAX_HUMMEL_SIZE = 5_000
MAX_COMPARED_LEVELS = 30


@over_cell_types
@serial_blas
@showing_progress()
def global_ancova(
    study: Study,
    gene_sets: GeneSetSource,
    formula: str,
    *,
    test: Test = None,
    reduced: str | None = None,
    method: Method = "permutation",
    permutations: int = 10_000,
    strata: str | Sequence[str] | None = None,
    seed: int = 0,
    scale: bool = False,
    heterogeneity: bool = False,
    adjust: AncovaAdjustment = "bh",
    min_size: int = 5,
    max_size: int = 500,
) -> "AncovaResult":
    """Test whether any gene of each set follows the tested terms.

    Args:
        study: The expression values and the sample table. Permutations respect its subjects.
        gene_sets: A GMT path, a `{name: genes}` mapping, or a `source`/`target` table.
        formula: The full model, such as `"~ group * time"`.
        test: A term, several, or a contrast. By default, the last one, with any others in the same variables.
        reduced: In place of `test`, the model under the null hypothesis.
        method: `"permutation"`, or `"analytic"`, which ranks sets far below 1 / permutations. The paper's own
            tests of F are `"hummel-permutation"` and the asymptotic `"hummel"`; their p-values can be far too small.
        permutations: How many to draw. If no more than this exist, each is used once.
        strata: A column within whose levels permutations stay.
        seed: Fixes the permutations.
        scale: Divide each gene by its standard deviation.
        heterogeneity: Test instead whether the set's genes respond differently from each other.
        adjust: `"bh"`, `"by"`, `"holm"`, `"maxt"` (from the permutations) or `"focus"` (for nested sets).
        min_size: Sets with fewer measured genes are skipped.
        max_size: Sets with more measured genes are skipped.
    """
    check_option("method", method, Method)
    check_option("adjust", adjust, AncovaAdjustment)
    if not method.endswith("permutation") and (adjust == "maxt" or strata is not None):
        raise InputError(f"max-T and strata need permutations, which {method!r} has not. Use method='permutation'.")
    if heterogeneity and (method == "hummel" or min_size < 2):
        raise InputError("Heterogeneity needs min_size of 2 or more, and method 'permutation' or 'analytic'.")
    membership = match_sets(study, gene_sets, min_size, max_size)
    if method == "hummel" and membership.sizes.max() > MAX_HUMMEL_SIZE:
        raise InputError(f"'hummel' takes sets of up to {MAX_HUMMEL_SIZE:,} genes. Lower max_size, or use 'analytic'.")
    options = Options(method, permutations, as_list(strata or ()), seed, scale, heterogeneity)
    result = _analyse(study, membership, formula, test, reduced, options, adjust)
    result._analysis.warn()
    return result


def _analyse(
    study: Study,
    membership: Membership,
    formula: str,
    test: Test,
    reduced: str | None,
    options: Options,
    adjust: AncovaAdjustment,
) -> "AncovaResult":
    parsed = parse_fixed_formula(formula)
    study, coder, hypothesis, _ = question = ask(study, parsed, test, reduced)
    tester = build_tester(question, options)
    cells = set_cells(study, membership, options.scale)
    fit = AncovaFit(
        cells, membership.rows, membership.sizes, hypothesis.untested, hypothesis.tested, options.heterogeneity
    )
    pvalues, adjusted = tester(fit, adjust == "maxt")
    if adjust == "focus":
        adjusted = _focus_level(fit, tester, membership, pvalues, None)["padj"].to_numpy()
    columns = {
        "stat": fit.f,
        "df_num": fit.df[0],
        "df": fit.df[1],
        "pvalue": pvalues,
        "status": np.where(
            np.isnan(pvalues) & (fit.status == "ok"), "its residuals leave no error to measure", fit.status
        ),
    }
    method = f"GlobalANCOVA{' of heterogeneity' if options.heterogeneity else ''}"
    settings = {"p-values": str(tester.draws or options.method), "scale": options.scale, "adjust": adjust}
    analysis = Analysis(
        method, study, membership, coder, hypothesis, str(parsed), settings, options.strata, options.scale
    )
    table = set_table(membership, columns, adjust if adjusted is None else adjusted)
    result = AncovaResult(analysis, table, parsed, options, fit, tester, pvalues)
    statements.of_ancova(question, method, str(parsed), options.method, tester.draws, tester.noise.weights).add_to(
        result
    )
    return result


def _focus_level(
    fit: AncovaFit, tester: Tester, membership: Membership, pvalues: Floats, focus: Sequence[str] | None
) -> pd.DataFrame:
    if fit.heterogeneity:
        raise InputError("The focus level procedure does not hold for heterogeneity. Adjust by 'maxt' or 'holm'.")
    return focus_level(membership, pvalues, lambda rows, sizes: tester(replace(fit, rows=rows, sizes=sizes))[0], focus)


class AncovaResult(SetResult):
    def __init__(
        self,
        analysis: Analysis,
        table: pd.DataFrame,
        formula: Formula,
        options: Options,
        fit: AncovaFit,
        tester: Tester,
        pvalues: Floats,
    ) -> None:
        super().__init__(analysis, table)
        self._formula, self._options, self._coder = formula, options, analysis.coder
        self._fit, self._tester, self._pvalues = fit, tester, pvalues

    def genes(self, name: str) -> pd.DataFrame:
        """What the tested terms explain of each gene's sum of squares, largest first, and the gene's own F."""
        reduced, full = self._residuals(name)
        df_num, df = (each[self._membership.place(name)] for each in self._fit.df)
        table = pd.DataFrame({"explained": ((reduced - full) ** 2).sum(axis=1), "residual": (full**2).sum(axis=1)})
        table["share"] = table["explained"] / table["explained"].sum()
        table["stat"] = table["explained"] / df_num / (table["residual"] / df)
        return self._labelled(table.rename_axis("gene").sort_values("explained", ascending=False))

    def samples(self, name: str) -> pd.DataFrame:
        """By how much the full model lowers each sample's squared residuals. It can be negative."""
        reduced, full = self._residuals(name)
        return pd.DataFrame({"explained": (reduced**2 - full**2).sum(), "residual": (full**2).sum()})

    def anova(self, name: str) -> pd.DataFrame:
        place = self._membership.place(name)
        return _anova(self._fit, place, self.test, self._pvalues[place])

    def decompose(self, name: str) -> pd.DataFrame:
        """Each term's sum of squares after the terms before it, and its test in the model that ends with it.

        A term that the design gives no valid test of has no p-value.
        """
        membership, columns = self._membership.only(name), self._analysis.hypothesis.columns
        terms, basis, span = list(dict.fromkeys(columns.terms)), columns.factorisation[0], self._membership.span(name)
        rows = []
        for count, term in enumerate(terms[1:], 1):
            own = columns.of([term])
            fit = replace(
                self._fit,
                rows=self._fit.rows[span],
                sizes=membership.sizes,
                nuisance=basis[:, : own[0]],
                tested=basis[:, own],
            )
            full, reduced = (write_terms(tuple(terms[:end])) for end in (count + 1, count))
            try:
                pvalue = _analyse(
                    self._settled(self.study), membership, full, None, reduced, self._options, "holm"
                )._pvalues[0]
            except InputError:
                pvalue = np.nan
            rows.append(_anova(fit, 0, label(term), pvalue))
        return pd.concat([*(row.iloc[:1] for row in rows), rows[-1].iloc[1:]])

    def pairwise(self, factor: str, name: str | None = None) -> pd.DataFrame:
        """The test on the samples of each two levels, for one set or all. `padj` is Holm's, within a set.

        It is of the tested terms if they involve `factor`, and otherwise of the factor's own term.
        """
        values = column(self.study.samples, factor)
        codes, names = levels(values)
        terms = [term for term in self._analysis.hypothesis.terms if values.name in self._coder.variables([term])]
        terms = terms or [term for term in self._formula.fixed if self._coder.variables([term]) == [values.name]]
        if not terms or len(names) > MAX_COMPARED_LEVELS:
            raise InputError(
                f"Cannot compare the levels of {factor!r}. Choose a column of the formula, with up to "
                f"{MAX_COMPARED_LEVELS} levels: {examples(self._coder.variables(self._formula.fixed))}."
            )
        membership = self._membership if name is None else self._membership.only(name)
        tables = {
            f"{names[second]} vs {names[first]}": self._on_pair(
                np.isin(codes, [first, second]), membership, str(values.name), terms
            )
            for first, second in combinations(range(len(names)), 2)
        }
        table = pd.concat(tables, names=["pair"]).swaplevel().sort_index(level="set", sort_remaining=False)
        padj = table.groupby("set")["pvalue"].transform(lambda pvalues: adjust_pvalues(pvalues.to_numpy(), "holm"))
        table = table.assign(padj=padj).reindex(columns=["stat", "df_num", "df", "pvalue", "padj", "status"])
        return table if name is None else table.droplevel("set")

    def focus_level(self, focus: Sequence[str] | None = None) -> pd.DataFrame:
        """Family-wise adjustment for nested sets, such as GO's, by Goeman and Mansmann (2008).

        `focus` names the sets to start from. By default, they are the largest that have few subsets.
        """
        return _focus_level(self._fit, self._tester, self._membership, self._pvalues, focus).sort_values(
            ["padj", "pvalue"]
        )

    def _on_pair(
        self, chosen: "np.typing.NDArray[np.bool_]", membership: Membership, name: str, tested: list[Term]
    ) -> pd.DataFrame:
        def two_levels(terms: Sequence[Term]) -> str:
            """Any curve in the column, or choice of reference, becomes one difference."""
            own = {text for term in terms for text in term if self._coder.factor(text).variables == (name,)}
            return write_terms(
                tuple(tuple(f"C({quote(name)})" if text in own else text for text in term) for term in terms)
            )

        try:
            study = self.study.subset(self.study.samples.index[chosen])
            matched = match_sets(study, membership.as_mapping(), 1 + self._options.heterogeneity, len(membership.genes))
            return _analyse(
                self._settled(study),
                matched,
                two_levels(self._formula.fixed),
                two_levels(tested),
                None,
                self._options,
                "holm",
            ).table
        except InputError as error:
            return pd.DataFrame({"pvalue": np.nan, "status": str(error)}, membership.names)

    @staticmethod
    def _settled(study: Study) -> Study:
        """Smaller models keep this one's subjects."""
        study = copy(study)
        study.subject_given = True
        return study

    def _residuals(self, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Of the reduced and the full model, (genes, samples)."""
        span, profiles, tested = self._membership.span(name), self._fit.profiles, self._fit.tested
        rows = profiles.rows[None, span]
        values = gather(profiles.values, rows, np.ones(rows.shape, bool), profiles.centre)[0]
        reduced = pd.DataFrame(values, self._membership.genes[self._membership.rows[span]], self.study.samples.index)
        return reduced, reduced - values @ tested @ tested.T


def _anova(fit: AncovaFit, place: int, source: str, pvalue: float) -> pd.DataFrame:
    explained, total = (each[place] for each in fit.sums)
    table = pd.DataFrame(
        {"sum_sq": [explained, total - explained], "df": [each[place] for each in fit.df]}, [source, "residual"]
    )
    return table.assign(mean_sq=table["sum_sq"] / table["df"], stat=[fit.f[place], np.nan], pvalue=[pvalue, np.nan])
