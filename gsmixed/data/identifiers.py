"""Spells the genes of sets as a study does: across versions, letter case, id maps, and either side's other ids."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from gsmixed.data.cells import split_ids
from gsmixed.data.collection import GeneSets, Spelling, signed_sets
from gsmixed.data.gene_columns import ROW_NAMES, SYMBOL_NAME, are_symbols, inspected
from gsmixed.data.gene_sets import GeneSetSource, read_gene_sets
from gsmixed.data.gmt import settle_descriptions
from gsmixed.data.id_maps import IdMap, IdTable, read_id_map
from gsmixed.data.log import Log
from gsmixed.data.tables import column_names
from gsmixed.errors import InputError, examples
from gsmixed.output import source_paths

# Accessions only: in a symbol such as AC004556.1, the number after the dot tells genes apart.
_VERSION = re.compile(r"^((?:ENS[A-Z]*|[NXWY][MRP]_|AT[1-5CM]G|Solyc\d\dg|LOC_Os\d\dg)\d+)\.\d+(?:_\d+)?$", re.I)
_CLEARLY_MORE = 1.25

Lookup = dict[str, list[str]]  # from an id, as `Rules.key` spells it, to the study's genes


class Measured(Protocol):
    """A Study is one."""

    aliases: pd.DataFrame  # its index is the genes

    @property
    def gene_rows(self) -> dict[str, int]: ...


class Rules(NamedTuple):
    strip_versions: bool = False
    fold_case: bool = False

    def key(self, gene: str) -> str:
        gene = _VERSION.sub(r"\1", gene) if self.strip_versions and "." in gene else gene
        return gene.casefold() if self.fold_case else gene


class _Match(NamedTuple):
    found: Lookup  # but from the sets' own ids
    route: str  # for a sentence; empty if the ids themselves matched


def match_ids(
    gene_sets: GeneSetSource,
    study: Measured,
    *,
    strip_versions: bool = False,
    fold_case: bool = False,
    id_map: IdMap | None = None,
) -> GeneSets:
    """The sets, with their genes spelled as in the study. An id that matches several rows takes them all.

    `strip_versions` ignores the `.17` of `ENSG00000141510.17`, and `fold_case` letter case, on both
    sides. `id_map` pairs the two kinds of id, in any of its columns. Its symbols label the genes in results.
    """
    sets, rules, log = read_gene_sets(gene_sets), Rules(strip_versions, fold_case), Log()
    table = None if id_map is None else read_id_map(id_map, log)
    sets = _with_first_genes(sets, study, rules, table)
    match = _match(sets, study, rules, table)
    hint = matching_hint(sets, study, len(match.found), rules, table)
    if table is not None and not table.holding(_own_ids(study, rules).keys(), rules.key)[1]:
        cure = hint or "One of the map's columns must hold the study's ids."
        raise InputError(f"The id map has {table}, but the study has {examples(study.aliases.index, 3)}. {cure}")
    matched = _respelled(sets, study, match, rules)
    matched.sources += source_paths(id_map)
    matched.log.notes += log.notes
    matched.hint = hint
    if table is not None:
        matched.labels |= _labels(table, study, rules)
    return matched


def fit_to_study(sets: GeneSets, study: Measured) -> GeneSets:
    """Where the ids themselves match poorly, other ids that came with the study or the sets stand in."""
    sets = _with_first_genes(sets, study, Rules(), None)
    if not sets.spellings and not study.aliases.shape[1] and not _has_groups(study):
        return sets
    match = _match(sets, study, Rules(), None)
    changes = any(rows != [gene] for gene, rows in match.found.items())
    return _respelled(sets, study, match, Rules()) if changes else sets


def _with_first_genes(sets: GeneSets, study: Measured, rules: Rules, table: IdTable | None) -> GeneSets:
    """Those that a GMT file's reader took for descriptions, if the study has them."""
    if not sets.may_lack_descriptions:
        return sets
    return settle_descriptions(sets, lambda others: _match(others, study, rules, table).found.keys())


def matching_hint(
    sets: GeneSets, study: Measured, matched: int, rules: Rules | None = None, table: IdTable | None = None
) -> str | None:
    """All the steps that together would match many more genes than `matched`."""
    rules, best, hint = rules or Rules(), matched, None
    if _CLEARLY_MORE * matched >= min(len(sets.genes), len(study.aliases)):
        return None
    for tried in dict.fromkeys(
        [rules._replace(strip_versions=True), rules._replace(fold_case=True), Rules(True, True)]
    ):
        if tried != rules and (count := len(_match(sets, study, tried, table).found)) > _CLEARLY_MORE * best:
            best, hint = (
                count,
                f"{count:,} would match but for {_differences(tried)}: use {_steps(tried, bool(table))}.",
            )
    return hint


def mapping_hint(sets: GeneSets, study: Measured) -> str:
    """For ids of different kinds. An id map's own ids seldom have versions."""
    if not study.gene_rows.keys().isdisjoint(sets):
        return "The sets' names are the study's genes: name the table's columns 'source' (the set) and 'target'."
    versioned = any(map(_VERSION.match, chain(inspected(study.aliases.index), sets.genes)))
    hint = f"Use the same kind of id on both sides, or pair them with {_steps(Rules(versioned), True)}."
    # Row numbers match Entrez ids by chance, so only the user can say that they are ids.
    if all(map(str.isdigit, sets.genes)) and not any(map(str.isdigit, inspected(study.aliases.index))):
        hint += f" If the expression table's row names are such ids, read it with gene_id={ROW_NAMES!r} (--gene-id)."
    return hint


def _differences(rules: Rules) -> str:
    return " and ".join(text for text, used in zip(("version numbers", "letter case"), rules, strict=True) if used)


def _steps(rules: Rules, with_map: bool) -> str:
    used = [name for name, is_used in rules._asdict().items() if is_used]
    arguments = ["id_map=..."] * with_map + [f"{name}=True" for name in used]
    flags = ["--id-map"] * with_map + [f"--{name.replace('_', '-')}" for name in used]
    caution = ", if the species is right" if rules.fold_case else ""
    return f"gsmixed.match_ids(sets, study, {', '.join(arguments)}) or {' '.join(flags)}{caution}"


def _has_groups(study: Measured) -> bool:
    return bool(re.search("///|[;|,]", "".join(study.aliases.index.tolist())))


def _lookup(cells: Iterable[str], genes: Iterable[list[str]], rules: Rules) -> Lookup:
    lookup: Lookup = {}
    for cell, own in zip(cells, genes, strict=True):
        for each in split_ids(cell) if own else ():
            lookup.setdefault(rules.key(each), []).extend(own)
    return lookup


def _own_ids(study: Measured, rules: Rules) -> Lookup:
    """A protein group answers to its whole name, and to each id in it."""
    lookup: Lookup = {}
    grouped = _has_groups(study)
    for gene in study.aliases.index.tolist():
        for each in dict.fromkeys([gene, *split_ids(gene)]) if grouped else (gene,):
            lookup.setdefault(rules.key(each), []).append(gene)
    return lookup


def _mapped_rows(table: IdTable, own: Lookup, rules: Rules) -> tuple[int, list[list[str]]]:
    """The map's column of the study's ids, and the study's genes for each of its rows."""
    place = table.holding(own.keys(), rules.key)[0]
    return place, [[gene for each in ids for gene in own.get(rules.key(each), ())] for ids in table.ids(place)]


def _match(sets: GeneSets, study: Measured, rules: Rules, table: IdTable | None) -> _Match:
    own = _own_ids(study, rules)
    keys = {gene: rules.key(gene) for gene in sets.genes}

    def through(spelling: Spelling | None, lookup: Lookup) -> Lookup:
        if spelling is None:
            return {gene: lookup[key] for gene, key in keys.items() if key in lookup}
        found = {
            gene: [row for each in spelling.get(gene, ()) for row in lookup.get(rules.key(each), ())] for gene in keys
        }
        return {gene: rows for gene, rows in found.items() if rows}

    direct = through(None, own)
    if table is None:
        if _CLEARLY_MORE * len(direct) >= min(len(keys), len(study.aliases)):
            return _Match(direct, "")
        genes = [[gene] for gene in study.aliases.index.tolist()]
        lookups = {
            f"the expression table's column {name!r}": _lookup(cells, genes, rules)
            for name, cells in study.aliases.items()
        }
        lookups = {"": own} | lookups
        routes = [(route, lookup) for route, lookup in lookups.items()]
    else:
        place, genes = _mapped_rows(table, own, rules)
        columns = (cells for other, (_, cells) in enumerate(table.cells.items()) if other != place)
        routes = [("", own), *(("an id map", _lookup(cells.tolist(), genes, rules)) for cells in columns)]
    sources: dict[str, Spelling | None] = {"": None} | {
        f"the sets' column {name!r}": each for name, each in sets.spellings.items()
    }
    others = [
        _Match(through(spelling, lookup), " and ".join(filter(None, [source, route])))
        for source, spelling in sources.items()
        for route, lookup in routes
        if source or route
    ]
    best = max(others, key=lambda match: len(match.found), default=_Match({}, ""))
    # Numbers of one kind match those of another by chance, so only words fill in for the better route.
    if len(best.found) > len(direct) * (_CLEARLY_MORE if table is None else 1):
        return _Match(_words(direct) | best.found if table else best.found | _words(direct), best.route)
    extra = _words(best.found) if table else {}
    return _Match(extra | direct, best.route if extra.keys() - direct.keys() else "")


def _words(found: Lookup) -> Lookup:
    return {gene: rows for gene, rows in found.items() if not gene.isdigit()}


def _respelled(sets: GeneSets, study: Measured, match: _Match, rules: Rules) -> GeneSets:
    """An id with no match stays, to be counted as unmeasured, unless it would pass for one of the study's."""
    measured = set(study.aliases.index)
    ids = {gene: match.found.get(gene, [] if gene in measured else [gene]) for gene in sets.genes}
    log = Log()
    if sets.negative:
        signs = {name: [-1.0 if gene in sets.negative.get(name, ()) else 1.0 for gene in sets[name]] for name in sets}
        weights = {
            name: [
                (new, sign)
                for gene, sign in zip(sets[name], signs[name], strict=True)
                for new in dict.fromkeys(ids[gene])
            ]
            for name in sets
        }
        matched = sets.with_members(signed_sets(weights, log))
    else:
        matched = sets.with_members(
            {name: dict.fromkeys(chain.from_iterable(map(ids.__getitem__, genes))) for name, genes in sets.items()}
        )
    route = f" through {match.route}" if match.route else ""
    ignoring = f", ignoring {_differences(rules)}" if any(rules) else ""
    matched.preparation.append(
        f"Gene ids were matched{route}{ignoring}: "
        f"{len(match.found):,} of the sets' {len(sets.genes):,} were found in the study."
    )
    matched.preparation.extend(log.preparation)
    matched.spellings = {}
    return matched


def _labels(table: IdTable, study: Measured, rules: Rules) -> dict[str, str]:
    """From the map's symbols, unless the study's ids are symbols too, as in a map between species."""
    place, genes = _mapped_rows(table, _own_ids(study, rules), rules)
    rows = np.flatnonzero(list(map(bool, genes)))
    cells, is_named = (
        table.cells.iloc[rows],
        [bool(re.fullmatch(SYMBOL_NAME, name)) for name in column_names(table.cells)],
    )
    symbols = [k for k in range(cells.shape[1]) if k != place and are_symbols(inspected(cells.iloc[:, k]))]
    if not symbols or is_named[place]:
        return {}
    texts = cells.iloc[:, max(symbols, key=is_named.__getitem__)].tolist()
    labels = {
        gene: ";".join(ids)
        for row, text in zip(rows[::-1], texts[::-1], strict=True)
        if (ids := split_ids(text))
        for gene in genes[row]
    }
    alike = sum(gene.casefold() == label.casefold() for gene, label in labels.items())
    return {} if 2 * alike > len(labels) else labels
