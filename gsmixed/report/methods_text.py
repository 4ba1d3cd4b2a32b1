"""A paragraph that says how a result was made, to start a paper's methods from."""

from gsmixed.methods.ancova import AncovaResult
from gsmixed.methods.mixed_result import MixedModelResult
from gsmixed.methods.result import SetResult

_ADJUSTMENTS = {
    "bh": "by the method of Benjamini and Hochberg",
    "by": "by the method of Benjamini and Yekutieli",
    "holm": "by Holm's method",
    "maxt": "by Westfall and Young's step-down max-T method",
    "focus": "by the focus level method of Goeman and Mansmann",
}
_DF_RULES = {
    "capped": "Satterthwaite's degrees of freedom, capped at those that the samples carry",
    "satterthwaite": "Satterthwaite's degrees of freedom",
    "containment": "containment degrees of freedom",
}
_ANCOVA_TESTS = {"analytic": "an analytic approximation to the permutation test", "hummel": "the asymptotic test"}


def methods_paragraph(result: SetResult) -> str:
    study, settings, sizes = result.study, result.settings, result.table["size"]
    subjects = f" from {study.samples[study.subject].nunique():,} subjects" if study.subject else ""
    sentences = [
        f"We tested {len(sizes):,} gene sets of {sizes.min():,} to {sizes.max():,} measured genes, on "
        f"{len(study.samples):,} samples{subjects}.",
        *study.preparation,
    ]
    if settings.get("scale"):
        sentences.append("Each gene was divided by its standard deviation.")
    if study.weights is not None:
        sentences.append("Values were weighted by their precision.")
    if isinstance(result, MixedModelResult):
        term = {"eigen": ", with the eigenvector term", "studentized": ", with the studentized residual term"}
        sentences.append(
            f"Each set was fitted by REML with the linear mixed model {result.formula}"
            f"{term.get(str(settings['gene covariance']), '')} (Wang et al. 2009), and {result.test} was tested with "
            f"{_DF_RULES[str(settings['df'])]}."
        )
    elif isinstance(result, AncovaResult):
        sentences.append(
            f"In the model {result.formula}, {result.test} was tested by {result.method} (Hummel et al. 2008)."
        )
    else:
        sentences.append(
            f"In the model {result.formula}, genes with p < {settings['threshold']} for {result.test} were selected, "
            "and each set was tested for enrichment among all measured genes by Fisher's one-sided exact test."
        )
    source = str(settings.get("p-values", ""))
    sentences.append(f"P-values are from {_ANCOVA_TESTS.get(source, source)}." if source else "")
    sentences.append("" if "seed" in source else "No random numbers were used, so there is no seed.")
    sentences.append(f"P-values were adjusted {_ADJUSTMENTS[str(settings['adjust'])]}.")
    return " ".join(filter(None, sentences))
