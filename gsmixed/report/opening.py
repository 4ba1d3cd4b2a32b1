"""The words that a report opens with: the study, the question and the finding."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gsmixed.data.log import counted
from gsmixed.methods.wording import listed
from gsmixed.report.parts import Part

# By a word of the method's name.
_CRITERIA = {
    "competitive": "A set counts if it does so more than the other genes.",
    "heterogeneity": "",
    "ancova": "A set counts if any of its genes do, in either direction.",
    "fisher": "A set counts if it has more such genes than its size would suggest.",
    "mixed": "A set counts if its genes do so on average.",
}
_NAMED = 3
_LISTED_TIMES = 6


class Opening(NamedTuple):
    title: str
    study: str
    question: str
    finding: list[str]  # the count, then each direction
    cautions: list[str]


def opening_of(part: Part) -> Opening:
    things = "gene sets" if part.responses else "genes"
    return Opening(f"Which {things} {part.asked}?", study_text(part), _question(part), _finding(part), _cautions(part))


def study_text(part: Part) -> str:
    study, course = part.study, part.course
    samples = counted(len(study.samples), "sample")
    if study.subject:
        samples += f" from {counted(study.samples[study.subject].nunique(), 'subject')}"
    sentences = [f"Expression of {counted(len(study.expression), 'gene')} in {samples}."]
    if course.by:
        sizes = [_group_size(part, course.groups.codes == code) for code in range(len(course.groups.labels))]
        groups = [f"{name} ({size})" for name, size in zip(course.groups.labels, sizes, strict=True)]
        sentences.append(f"The groups are {listed(groups)}.")

    times, is_time = course.times, course.along == study.time or course.time_unit
    distinct, unit = np.unique(course.places), f" {course.time_unit}" if course.time_unit and times.numeric else ""
    if times.numeric and (times.binned or len(distinct) > _LISTED_TIMES):
        values = f"{len(distinct):,} {'times' if is_time else 'values'} from {distinct[0]:g} to {distinct[-1]:g}{unit}"
    elif len(distinct) > _LISTED_TIMES:
        values = f"{len(distinct):,} {'times' if is_time else 'values'}, from {times.labels[0]} to {times.labels[-1]}"
    else:
        values = f"{('times ' if is_time else 'the values ') * (not unit)}{listed(times.labels)}{unit}"
    sentences.append(f"Samples were taken at {values}." if is_time else f"The column {course.along} has {values}.")
    return " ".join(sentences)


def _group_size(part: Part, members: "np.typing.NDArray[np.bool_]") -> str:
    subject = part.study.subject
    if subject is None:
        return counted(int(members.sum()), "sample")
    return counted(part.study.samples[subject][members].nunique(), "subject")


def _question(part: Part) -> str:
    course = part.course
    tested = course.coder.variables(course.hypothesis.terms)
    others = [name for name in course.variables if name not in tested]
    things = counted(len(part.table), "gene set" if part.responses else "gene")
    asked = f"Of {things}, which {part.asked}{f', allowing for {listed(others)}' if others else ''}?"
    criterion = next((text for word, text in _CRITERIA.items() if word in part.result.method.lower()), "")
    criterion = criterion.replace("in either direction", "whenever they peak") if part.rhythm else criterion
    return f"{asked} {criterion}" if part.responses and criterion else asked


def _finding(part: Part) -> list[str]:
    found, total = int(part.significant.sum()), len(part.table)
    threshold = f"an adjusted p of {part.alpha:g} or less"
    if not found:
        smallest = part.table["padj"].min()
        if np.isnan(smallest):
            return [f"No {part.noun} could be tested."]
        return [
            f"No {part.noun} is significant: none has {threshold}, and the smallest is {smallest:.2g}.",
            "That does not show that nothing changes, only that this study cannot tell a change from chance.",
        ]
    leaders, first = np.unique(part.leaders[part.significant]), f"{found:,} of {counted(total, part.noun)}"
    sentences = [f"{first} {'is' if found == 1 else 'are'} significant, with {threshold}."]
    if part.responses and len(leaders) < found:
        sentences[0] += f" They form {counted(len(leaders), 'theme')} of sets that share genes and move alike."
    rows = np.flatnonzero(part.significant)
    for direction in dict.fromkeys(part.directions[np.r_[leaders, rows]].tolist()):
        own, phrase = rows[part.directions[rows] == direction], part.wording.directions[direction].phrase
        count, leading = len(own), np.intersect1d(own, leaders)
        names = [part.labels[row] for row in (leading if len(leading) else own)[:_NAMED]]
        named = listed([f"“{name}”" if part.responses else name for name in names])
        verb = _third_person(phrase) if count == 1 else phrase
        sentences.append(f"{counted(count, part.noun)} {verb}{':' if count == len(names) else ', led by'} {named}.")
    return sentences


def _third_person(phrase: str) -> str:
    verb, _, rest = phrase.partition(" ")
    return f"{ {'are': 'is', 'have': 'has', 'go': 'goes'}.get(verb, f'{verb}s') } {rest}"


def _cautions(part: Part) -> list[str]:
    """Of the data and the question. The method's own notes are with its settings."""
    notes = [*part.study.notes, part.responses.membership.note if part.responses else None, part.course.hypothesis.note]
    cautions = list(filter(None, notes))
    if failed := int(part.table["pvalue"].isna().sum()):
        cautions.append(f"There is no result for {counted(failed, part.noun)}. “Not tested” gives the reasons.")
    if getattr(part.result, "n_at_floor", 0) and not part.significant.any():
        cautions.append(
            f"The best {part.noun} has the smallest p-value that this test can give here, {part.result.floor:.2g}, "
            "which does not survive the adjustment. More permutations may help, if the design has more."
        )
    if len(noisy := part.quality.index[part.quality["outlier"]]):
        lowered = part.quality["used"] < 1
        which = listed(list(map(str, noisy))) if len(noisy) <= _NAMED else counted(len(noisy), "sample")
        outcome = "The test weighted noisy samples down, and removed none" if lowered.any() else "None was removed"
        verb = "is" if len(noisy) == 1 else "are"
        cautions.append(f"{which} {verb} much noisier than the other samples. {outcome}; see “Checks”.")
    return cautions


def across_types(parts: list[Part], failed: Mapping[str, str]) -> str | None:
    if not parts[0].name:
        return None
    counts = [f"{part.significant.sum():,} in {part.name}" for part in parts]
    return (
        f"The analysis was run in {counted(len(parts), 'cell type')}, and p-values were adjusted across all of them. "
        f"Significant {parts[0].noun}s: {listed(counts)}."
        + "".join(f" There is no result for {name}: {reason.rstrip('.')}." for name, reason in failed.items())
    )
