"""Fits a batch of models from their cross-products."""

from typing import Literal, NamedTuple

from gsmixed.batch.namespaces import Array, namespace
from gsmixed.engine.covariance import identity_coordinates, parameters_of
from gsmixed.engine.likelihood import (
    Fit,
    criterion_derivatives,
    fit_at,
    scoring_step,
    with_kenward_roger,
    with_satterthwaite,
)
from gsmixed.engine.linalg import inverse_and_logdet
from gsmixed.engine.optimise import minimise
from gsmixed.engine.solver import Derivatives, Patterns, Products, Slopes, Solution, solve

Inference = Literal["satterthwaite", "kenward-roger"] | None

START_FLOOR = 0.01  # of a starting variance


class Problem(NamedTuple):
    products: Products
    n_observed: Array
    log_weights: Array  # summed
    typical_weight: Array  # NaN if the problem cannot be fitted


class Model(NamedTuple):
    patterns: Patterns
    widths: tuple[int, ...]
    n_fixed: int
    reml: bool = True

    def df(self, problem: Problem) -> Array:
        return problem.n_observed - self.n_fixed * self.reml

    def solve(self, parameters: Array, problem: Problem) -> Solution:
        solution = solve(parameters, problem.products, self.patterns)
        logdet = solution.logdet - problem.log_weights
        if not self.reml:
            logdet += inverse_and_logdet(self.covariance(solution))[1]
        return solution._replace(logdet=logdet)

    def covariance(self, solution: Solution) -> Array:
        return solution.uncertainty[:, -self.n_fixed :, -self.n_fixed :]

    def derivatives(self, solution: Solution, slopes: Slopes) -> Derivatives:
        if self.reml:
            return slopes.derivatives(solution.uncertainty)
        with_fixed = solution.uncertainty[:, :, -self.n_fixed :]
        precision = inverse_and_logdet(self.covariance(solution))[0]
        return slopes.derivatives(solution.uncertainty - with_fixed @ precision @ with_fixed.mT)

    def derivatives_at(self, parameters: Array, problem: Problem) -> Derivatives:
        solution = self.solve(parameters, problem)
        return self.derivatives(solution, Slopes(solution, self.patterns))


def fit_problems(model: Model, problem: Problem, inference: Inference, start: Array = None) -> tuple[Fit, Solution]:
    """Without a `start`, the search begins one step of Fisher scoring from variances like the residual's."""

    def objective(parameters: Array, problem: Problem) -> tuple[Array, Array, Array]:
        derivatives = model.derivatives_at(parameters, problem)
        return criterion_derivatives(derivatives, model.df(problem), parameters, model.widths)

    df, unit = model.df(problem), 1 / problem.typical_weight
    if start is None:
        first = unit[:, None] * identity_coordinates(model.widths)
        derivatives = model._replace(reml=True).derivatives_at(namespace(first).sqrt(first), problem)
        variances = scoring_step(derivatives, problem.n_observed - model.n_fixed, first)[0]
        start = parameters_of(variances, model.widths, START_FLOOR * unit)
    minimum = minimise(objective, problem, start, namespace(unit).isfinite(unit))
    solution = model.solve(minimum.point, problem)
    coefficients = solution.effects[:, -model.n_fixed :]
    fit = fit_at(minimum, solution.logdet, solution.rss, df, coefficients, model.covariance(solution))
    if inference is None:
        return fit, solution
    slopes = Slopes(solution, model.patterns)
    derivatives, (of_covariance, pairs) = model.derivatives(solution, slopes), slopes.of_covariance(model.n_fixed)
    if inference == "kenward-roger":
        return with_kenward_roger(fit, derivatives, df, of_covariance, pairs), solution
    return with_satterthwaite(fit, derivatives, df, of_covariance, model.widths), solution
