"""A result's question, directions and units, in a biologist's words."""

from typing import NamedTuple

from gsmixed.formula.parsing import label
from gsmixed.methods.comparisons import Comparisons, comparisons_of
from gsmixed.methods.time_course import TimeCourse, singular
from gsmixed.study import Study

_MOST_LISTED = 3


class Direction(NamedTuple):
    mark: str
    word: str
    phrase: str  # completes "12 sets ..."


class Phrases(NamedTuple):
    """Each completes "Which sets ...", or "12 sets ..."."""

    asked: str
    up: str
    down: str

    @property
    def directions(self) -> dict[int, Direction]:
        return {
            1: Direction("▲", "up", self.up),
            -1: Direction("▼", "down", self.down),
            0: Direction("◆", "both ways", "have genes that move in both directions"),
        }


def phrases_of(course: TimeCourse, comparisons: Comparisons) -> Phrases:
    compared, test = comparisons.compared, course.hypothesis.label
    continuous = [name for name in compared if _is_continuous(course, name)]
    if len(compared) == 2 and course.along in compared and set(compared) <= {course.along, *course.by}:
        continuous = [course.along]  # one curve a group, whatever the two columns hold
    labelled = [name for name in compared if name not in continuous]
    anywhere = "".join(f" {'at' if _is_continuous(course, name) else 'in'} any {name}" for name in comparisons.by)
    somewhere = anywhere.replace(" any ", " some ")
    if not compared and comparisons.labels == [test]:
        return Phrases(f"respond to {test}", "have a positive effect", "have a negative effect")
    if not compared or len(labelled) > 1 or len(continuous) > 1:
        return Phrases(f"respond to {test}", "go up", "go down")

    over = "".join("over time" if name == course.study.time else f"with {name}" for name in continuous)
    over = f"after {comparisons.since}" if comparisons.since else over
    if not labelled:
        return Phrases(f"change {over}{anywhere}", f"rise {over}{somewhere}", f"fall {over}{somewhere}")
    first, other, every = levels_in_words(labelled[0], comparisons.said[labelled[0]])
    if continuous and comparisons.since:  # "fall in treated" would be read as a fall from the baseline
        return Phrases(
            f"differ between {every} by an amount that changes {over}{anywhere}",
            f"have a difference ({other} minus {first}) that rises {over}{somewhere}",
            f"have a difference ({other} minus {first}) that falls {over}{somewhere}",
        )
    if continuous:
        return Phrases(
            f"change differently {over} in {every}{anywhere}",
            f"rise in {other} relative to {first}{somewhere}",
            f"fall in {other} relative to {first}{somewhere}",
        )
    return Phrases(
        f"differ between {every}{anywhere}",
        f"are higher in {other} than in {first}{somewhere}",
        f"are lower in {other} than in {first}{somewhere}",
    )


def levels_in_words(column: str, levels: list[str]) -> tuple[str, str, str]:
    """The reference, any of the others, and all of them."""
    first, *others = levels
    if len(others) > _MOST_LISTED:
        return first, f"another {column}", f"the {len(levels)} levels of {column}"
    return first, " or ".join(others), listed([*others, first] if len(others) == 1 else levels)


def _is_continuous(course: TimeCourse, name: str) -> bool:
    steps = course.steps(name)
    return name == course.study.time or (steps.numeric and len(steps.labels) > 2)


def value_unit(study: Study, scale: bool) -> str:
    return "gene SDs" if scale or study.baseline_groups is not None else "log units"


def estimate_unit(course: TimeCourse, scale: bool) -> str:
    """A slope's is per unit of its column: "gene SDs per hour"."""
    unit, hypothesis = value_unit(course.study, scale), course.hypothesis
    if hypothesis.label != label(hypothesis.terms[0]):
        return unit
    for text in hypothesis.terms[0]:
        if not (factor := course.coder.factor(text)).categorical:
            is_time = factor.variables == (course.along,) and text.strip("`").lower() == course.along.lower()
            unit += f" per {singular(course.time_unit) if is_time and course.time_unit else f'unit of {text}'}"
    return unit


def effect_name(course: TimeCourse) -> str:
    """Says which way an estimate is taken: "treated vs control", or "slope in treated vs control"."""
    comparisons = comparisons_of(course)
    compared = comparisons.compared
    if len(course.hypothesis.contrasts) > 1:
        return course.hypothesis.label
    if course.hypothesis.columns.left_out and len(comparisons.labels) == 1:
        return comparisons.labels[0]
    factors = [course.coder.factor(text) for text in course.hypothesis.terms[0]] if compared else []
    labelled = [factor.variables[0] for factor in factors if factor.categorical]
    if len(labelled) != 1:
        return course.hypothesis.label
    steps = course.reference_first(labelled[0])
    pair = " vs ".join(course.say(labelled[0], steps, code) for code in (1, 0))
    return pair if len(factors) == 1 else f"slope in {pair}"


def listed(items: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
