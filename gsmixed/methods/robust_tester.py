"""The robust test of any hypothesis, for the genes or the sets' means of any result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gsmixed.batch.profiles import membership_matrix
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.units import Grouping, find_units
from gsmixed.methods.membership import Membership
from gsmixed.methods.mixed_fit import Outcome
from gsmixed.methods.own_tests import gene_outcomes
from gsmixed.methods.question import Question
from gsmixed.methods.scaling import Cells
from gsmixed.sets.gene_scores import GeneScores, gene_scores
from gsmixed.sets.noise import SampleNoise
from gsmixed.sets.robust import robust_tests


@dataclass(frozen=True)
class RobustTester:
    question: Question
    groupings: Sequence[Grouping]

    @cached_property
    def noise(self) -> SampleNoise:
        return self.question.noise(find_units(self.question.hypothesis, self.question.subjects, self.groupings))

    def scores(self, cells: Cells, hypothesis: Hypothesis) -> GeneScores:
        replication = self.question.units(self.groupings, hypothesis).replication
        return gene_scores(*cells, hypothesis.untested, hypothesis.tested, replication, self.noise.weights)

    def of_genes(self, cells: Cells, hypotheses: Sequence[Hypothesis]) -> list[Outcome]:
        return [gene_outcomes(each, self.scores(cells, each)) for each in hypotheses]

    def of_sets(self, cells: Cells, membership: Membership, hypotheses: Sequence[Hypothesis]) -> list[Outcome]:
        members, outcomes = membership_matrix(membership.rows, membership.sizes, len(cells.values)), []
        for hypothesis in hypotheses:
            scores = self.scores(cells, hypothesis)
            outcomes.append(Outcome.pooled(hypothesis, scores, robust_tests(scores, members, self.noise, True)))
        return outcomes
