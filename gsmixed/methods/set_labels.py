"""What to call a set in a figure: `REACTOME_TRNA_PROCESSING` is "tRNA processing"."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

_COLLECTIONS = {
    "REACTOME": "Reactome",
    "HALLMARK": "Hallmark",
    "BIOCARTA": "BioCarta",
    "WP": "WikiPathways",
    **{name: name for name in ("KEGG", "PID", "GO", "GOBP", "GOCC", "GOMF", "HP")},
}
_ABBREVIATIONS = """
    DNA RNA RNAs mRNA mRNAs tRNA rRNA miRNA snRNA ncRNA ATP ADP GTPase GTPases ATPase CoA cAMP GABA GPI TCA HIV UV ER
    ECM ROS IL IFN IgA kB TNFA ERK MAPK JAK STAT AKT RAS RAF EGFR VEGF NMDA AMPK NER NHEJ ABC SUMO FOXO SMAD IKK NADH
    Wnt Golgi I II III IV VI A p53
"""
_SPELLINGS = {word.upper(): word for word in _ABBREVIATIONS.split()}
# Gene symbols that are more often plain words.
_WORDS = {"ARC", "BAD", "CAP", "CAT", "COIL", "FAT", "GAP", "IMPACT", "LARGE", "MAX", "REST", "SET", "STAR", "WAS"}
_LONGEST_DESCRIPTION = 120


def set_labels(names: Sequence[str], descriptions: Sequence[str], symbols: Collection[str]) -> list[str]:
    """A description if it is a title of that set alone, and otherwise the name, as words.

    `symbols` are genes' names, which keep their capitals.
    """
    repeats, several = Counter(descriptions), len({name.partition("_")[0] for name in names}) > 1

    def is_title(text: str, name: str) -> bool:
        has_words = re.search(r"[^\W\d_]{3}", text) and "://" not in text and text != name
        named_in_words = bool(re.search("[_ ]", name))
        return bool(has_words) and not (named_in_words and (repeats[text] > 1 or len(text) > _LONGEST_DESCRIPTION))

    return [
        text if is_title(text, name) else _as_words(name, symbols, several)
        for name, text in zip(names, descriptions, strict=True)
    ]


def _as_words(name: str, symbols: Collection[str], name_collection: bool) -> str:
    if name.count("%") > 1:  # title%source%id, as in WikiPathways' and the Bader lab's files
        return name.partition("%")[0] or name
    words = [word for word in re.sub(r"^\d{5,}_", "", name).split("_") if word]
    if "_" not in name or not re.search("[A-Za-z]{4}", name):
        return name
    if not name.isupper():
        return " ".join(words)
    collection = _COLLECTIONS.get(words[0]) if len(words) > 1 else None
    text = " ".join(_in_lower_case(word, symbols) for word in words[bool(collection) :])
    text = re.sub(r"\b(non|pre|anti|co|post) ", r"\1-", text)
    text = text[0].upper() + text[1:] if text.split(" ")[0].islower() and text[:3] != "p53" else text
    return f"{text} ({collection})" if collection and name_collection else text


def _in_lower_case(word: str, symbols: Collection[str]) -> str:
    if word in _SPELLINGS:
        return _SPELLINGS[word]
    is_symbol = len(word) > 2 and word in symbols and word not in _WORDS
    return word if is_symbol or re.search(r"\d", word) or not re.search("[AEIOUY]", word) else word.lower()
