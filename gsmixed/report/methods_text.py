"""Says how a result was made, in paragraphs to start a paper's methods from."""

import re
from importlib.metadata import version
from typing import Any, NamedTuple

import gsmixed
from gsmixed.data.log import counted
from gsmixed.methods.diagnostics import GENES_USED
from gsmixed.methods.themes import OVERLAP
from gsmixed.methods.wording import listed
from gsmixed.report.opening import study_text
from gsmixed.report.parts import Part
from gsmixed.report.references import cited_in, with_citations

_ADJUSTMENTS = {
    "bh": "to control the false discovery rate (Benjamini and Hochberg 1995)",
    "by": "to control the false discovery rate under any dependence (Benjamini and Yekutieli 2001)",
    "holm": "to control the family-wise error rate (Holm 1979)",
    "maxt": "by the step-down max-T method, to control the family-wise error rate (Westfall and Young 1993)",
    "focus": "by the focus level method, to control the family-wise error rate (Goeman and Mansmann 2008)",
}

_GLOSSARY = {
    "| array)": "In the formula, (x | g) is a random effect of x for each level of g, and an array is a sample.",
    "iso(": "Effects marked iso were independent, with one shared variance.",
    "eigenvector term": "The eigenvector term is a random effect that follows the covariance between a set's genes.",
}


class MethodsText(NamedTuple):
    paragraphs: list[tuple[str, str]]  # each with its heading
    references: list[str]


def methods_text(parts: list[Part], result: Any) -> MethodsText:
    """`result` is the whole result, which may hold those of `parts`."""
    own = getattr(result, "methods_sentences", ()) if parts[0].name else ()
    paragraphs = {
        "Data": _merged(parts, [_data(part) for part in parts]),
        "Gene sets": _merged(parts, [_collection(part) for part in parts]),
        "Model and test": " ".join([_merged(parts, [_model(part) for part in parts]), *own, _threshold(parts)]),
        "Description and checks": " ".join(_description(parts[0])),
        "Software": f"The analysis used gsmixed {gsmixed.__version__}, with "
        f"{listed([f'{name} {version(name)}' for name in ('JAX', 'NumPy', 'SciPy', 'pandas')])}.",
    }
    given = [text for each in (result, *(part.result for part in parts)) for text in getattr(each, "references", ())]
    return MethodsText(
        [(heading, text) for heading, text in paragraphs.items() if text],
        cited_in(" ".join(paragraphs.values()), given),
    )


def _merged(parts: list[Part], sentences: list[list[str]]) -> str:
    """What holds for every cell type is said once, and the rest under each type's name."""
    shared = [text for text in sentences[0] if all(text in each for each in sentences)]
    rest = {part.name: [text for text in own if text not in shared] for part, own in zip(parts, sentences, strict=True)}
    return " ".join([*shared, *(f"{name}: {' '.join(texts)}" for name, texts in rest.items() if texts)])


def _in_prose(steps: list[str]) -> list[str]:
    return [with_citations(re.sub("^Left out", "We left out", step)) for step in steps]


def _data(part: Part) -> list[str]:
    study = part.study
    sentences = [
        *re.split(r"(?<=\.) (?=The |Samples )", f"We analysed e{study_text(part)[1:]}"),
        *_in_prose(study.preparation),
    ]
    if constant := len(study.constant_genes):
        sentences.append(f"We left out {counted(constant, 'gene')} that did not vary.")
    if missing := part.quality["missing"].mean():
        sentences.append(f"Of all values, {100 * missing:.2g}% were missing.")
    if study.weights is not None:
        sentences.append("Each value was weighted by its precision.")
    if part.result.settings.get("scale"):
        sentences.append("Each gene was divided by its standard deviation over all samples.")
    return sentences


def _collection(part: Part) -> list[str]:
    if part.responses is None:
        return []
    membership = part.responses.membership
    sets, sizes = membership.sets, membership.sizes
    files = sorted({path.name for path in sets.sources if path.is_file()})
    measured = len(part.study.gene_rows.keys() & sets.genes)
    sentences = [
        f"The collection{f' ({listed(files)})' if files else ''} had {counted(len(sets), 'gene set')}.",
        *_in_prose(membership.preparation),
        f"Of its {counted(len(sets.genes), 'gene')}, {measured:,} were measured.",
    ]
    if len(membership.skipped):
        reasons = [f"{counted(n, 'set')} with {why}" for why, n in membership.skipped["reason"].value_counts().items()]
        sentences.append(f"We left out {listed(reasons)}.")
    span = f"{sizes.min():,} to {sizes.max():,}" if sizes.min() < sizes.max() else f"{sizes.min():,}"
    sentences.append(f"We tested {counted(len(sizes), 'set')}, of {span} measured genes.")
    return sentences


def _model(part: Part) -> list[str]:
    result = part.result
    sentences = list(result.methods_sentences) or [
        f"In the model {result.formula}, we tested {result.test} ({result.method}).",
        *(f"P-values are from {source}." for name, source in result.settings.items() if name == "p-values"),
    ]
    sentences += [meaning for word, meaning in _GLOSSARY.items() if word in " ".join(sentences)]
    for reason, count in part.table["status"][part.table["status"] != "ok"].value_counts().items():
        sentences.append(f"There was no result for {counted(count, part.noun)}: {str(reason).rstrip('.')}.")
    return sentences


def _threshold(parts: list[Part]) -> str:
    first = parts[0]
    over = f"all {first.noun}s{' and cell types' if first.name else ''}"
    how = _ADJUSTMENTS[str(first.result.settings["adjust"])]
    return f"P-values were adjusted over {over} {how}. An adjusted p of {first.alpha:g} or less was called significant."


def _direction(part: Part) -> str:
    if not part.rhythm:
        return "Its direction is the sign of the largest fitted difference among those that were tested."
    return "A rhythm's amplitude and peak are those of the fitted cosine." + part.rhythm.compares * (
        " It was called stronger or weaker if its amplitude doubled or halved, or made up most of the change between "
        "groups, and otherwise earlier or later."
    )


def _description(part: Part) -> list[str]:
    sentences = []
    if part.responses:
        sentences += [
            "A set's level in a sample is the mean of its genes, each centred on its own mean.",
            _direction(part),
            "Significant sets were grouped into themes: a set joined a more significant one that changed in the same "
            f"way, and with which it shared at least {OVERLAP:.0%} of the smaller set's genes.",
        ]
    elif part.rhythm:
        sentences.append(_direction(part))
    apart = "to be out of step" if part.rhythm else "to move both ways"
    if part.responses and part.responses.apart is not None:
        sentences.insert(
            2,
            f"A set was said {apart} if a tenth or more of its genes changed on their own, and over two "
            "thirds of their change cancelled in the mean (one third, if the set's p-value was above 0.05).",
        )
    elif part.responses and part.responses.estimates is None:
        sentences.insert(
            2, f"A set was said {apart} if its largest difference was under a third of its genes' mean absolute one."
        )
    if "n_influential" in part.table:
        sentences.append(
            "A gene was called influential if its predicted effect lay beyond that of its set (Wang et al. 2009), "
            "and a driver if it changed on its own, by over twice the mean size of effect in its set."
        )
    genes = f"the {GENES_USED:,} most variable genes" if len(part.study.gene_rows) > GENES_USED else "all genes"
    sentences.append(
        f"Samples were checked by the principal components of {genes}, and by their residual variances "
        "(after Ritchie et al. 2006). These checks removed no sample."
    )
    return sentences
