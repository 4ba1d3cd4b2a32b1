"""Finds the sample table's names among the expression's labels: as they are, or inside a path or after a prefix."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from gsmixed.errors import InputError, examples

Words = tuple[str, ...]
Matches = dict[int, int]  # from a name's place to its label's

# Where a search engine writes several columns a sample, the one that it offers for comparing samples.
_QUANTITIES = ("lfq intensity", "maxlfq intensity", "reporter intensity corrected", "intensity")
_MOST_WORDS = 40
_WORD, _WORD_OR_SIGN = re.compile(r"[^\W_]+"), re.compile(r"[^\W_]+|[-+]")
_STAR_ENDINGS = ("Aligned.", "ReadsPerGene.")  # STAR joins these straight to the sample's name


def same_names(names: Sequence[str], labels: Sequence[str]) -> Matches:
    """Equal, or equal but for letter case or what R and spreadsheets do to a header, where that is unambiguous."""
    matches: Matches = {}
    keys: tuple[Callable[[str], object], ...] = (str, str.casefold, _as_r_spells)
    for key in keys:
        free = {place: key(name) for place, name in enumerate(names) if name and place not in matches}
        if not free:
            break
        taken = set(matches.values())
        offered = {place: key(label) for place, label in enumerate(labels) if label and place not in taken}
        places, repeats = {each: place for place, each in offered.items()}, Counter([*free.values(), *offered.values()])
        matches |= {
            name: places[each] for name, each in free.items() if each in places and (key is str or repeats[each] == 2)
        }
    return matches


def names_inside(names: Sequence[str], labels: Sequence[str], quantity: str | None) -> Matches:
    """Names as whole words of longer labels, such as `bam/s1.bam` or `LFQ intensity s1`, or the other way round."""
    reverse = {name: label for label, name in _inside(labels, names, None, strict=False).items()}
    found = max(_inside(names, labels, quantity, strict=True), reverse, key=len)
    return found if 2 * len(found) > len(names) else {}


def words(text: str, signs: bool = False) -> Words:
    for ending in _STAR_ENDINGS:
        text = text.replace(ending, " " + ending)
    return tuple((_WORD_OR_SIGN if signs else _WORD).findall(text.casefold()))[-_MOST_WORDS:]


def _as_r_spells(name: str) -> str:
    return re.sub(r"^x?0*(?=\d)", "", re.sub(r"\W", ".", name.casefold())).replace("_", ".")


def _inside(names: Sequence[str], labels: Sequence[str], quantity: str | None, strict: bool) -> Matches:
    # R turns signs into dots, so they count only where they tell names apart, as in CD4+ and CD4-.
    keys = list(map(words, names))
    distinct = len(set(keys))
    if signs := distinct < len(names) and len({words(name, signs=True) for name in names}) > distinct:
        keys = [words(name, signs) for name in names]
    spelled = Counter(keys)
    places = {key: place for place, key in enumerate(keys) if key and spelled[key] == 1}
    lengths = {len(key) for key in places}
    families: dict[tuple[Words, Words], Matches] = defaultdict(dict)  # by what stands before and after the name
    holders: dict[int, list[int]] = defaultdict(list)
    for place, label in enumerate(words(label, signs) for label in labels):
        spans = [(k, k + n) for n in lengths for k in range(len(label) - n + 1) if label[k : k + n] in places]
        for start, end in spans:
            families[label[:start], label[end:]][places[label[start:end]]] = place
        outermost = {label[a:b] for a, b in spans if not any(c <= a and b <= d and d - c > b - a for c, d in spans)}
        if len(outermost) == 1:
            holders[places[outermost.pop()]].append(place)
    alone = {name: held[0] for name, held in holders.items() if len(held) == 1}
    most = max(map(len, families.values()), default=0)
    full = {" ".join(before + after): family for (before, after), family in families.items() if len(family) == most}
    if len(alone) > most or 2 * most <= len(names):  # what surrounds the name varies, as in s1/s1_L003.bam
        return alone
    if len(full) == 1 and quantity is None:
        return full.popitem()[1]
    wanted = _QUANTITIES if quantity is None else [" ".join(words(quantity, signs))]
    # An experiment's name may follow, as in "Reporter intensity 1 exp1".
    starts = [(" ".join(before), family) for (before, _), family in families.items() if len(family) == most]
    repeats = Counter(start for start, _ in starts)
    offered = {start: family for start, family in starts if repeats[start] == 1} | full
    chosen = next((offered[name] for name in wanted if name in offered), {})
    if strict and not chosen:
        problem = "several columns for each sample" if quantity is None else f"no columns of {quantity!r}"
        raise InputError(
            f"The expression table has {problem}. Choose with quantity= (--quantity), from {examples(full, 12)}."
        )
    return chosen
