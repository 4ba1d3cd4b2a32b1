"""The restricted likelihood of sets with complete data, and its derivatives. docs/model.md derives it.

The mean profile and the scatter of the genes about it are independent, so the cost of an evaluation does not
depend on the number of genes, and grows only linearly with the number of subjects.
"""

from typing import NamedTuple

import numpy as np

from gsmixed.batch.namespaces import Array, namespace
from gsmixed.engine.covariance import variances_of
from gsmixed.engine.linalg import (
    combine,
    dot,
    flat,
    inverse_and_logdet,
    matvec,
    outer,
    symmetrised,
    transform,
)
from gsmixed.engine.solver import Derivatives, Products, Slopes, solve
from gsmixed.sets.design import SetDesign
from gsmixed.sets.summaries import Scatter


class Summary(NamedTuple):
    scatter: Scatter
    mean: Products  # of √m times the mean profile


class ScatterPart:
    """m - 1 contrasts between genes, each of covariance A. Contrast k has t λ_k more along the constant."""

    def __init__(self, variances: Array, scatter: Scatter, design: SetDesign) -> None:
        """`variances` (..., k) begin with the eigenvector term's t and the gene terms'."""
        xp, space = namespace(variances), design.genes
        self._xp, self._scatter, self._design = xp, scatter, design
        of_genes = variances[..., design.eigen : design.eigen + len(space.patterns)]
        self.precision, logdet = inverse_and_logdet(np.eye(space.basis.shape[1]) + combine(of_genes, space.patterns))
        self._class_variances = 1 + transform(of_genes, space.class_patterns)
        self.logdet = (scatter.size - 1) * (logdet + xp.log(self._class_variances) @ space.class_sizes)
        self.rss = dot(flat(self.precision), flat(scatter.dense)) + dot(scatter.classes, 1 / self._class_variances)
        self.eigen_variance = variances[..., :1] * design.eigen
        self.deflation = 1 / (1 + self.eigen_variance * self.precision[..., 0, :1] * scatter.eigenvalues)
        self.scores = (scatter.eigen_scores @ self.precision[..., :1])[..., 0]
        self.logdet -= xp.log(self.deflation).sum(-1)
        self.rss -= self.eigen_variance[..., 0] * dot(self.deflation, self.scores**2)

    def derivatives(self) -> Derivatives:
        xp, scatter, space, precision = self._xp, self._scatter, self._design.genes, self.precision
        (k, d, _), count = space.patterns.shape, len(precision)
        # In one array, so that each product below is a single one: (m - 1) A⁻¹ for the determinant, A⁻¹SA⁻¹ for rss.
        weights = xp.stack([(scatter.size - 1)[:, None, None] * precision, -precision @ scatter.dense @ precision], 1)
        side_by_side = space.patterns.swapaxes(0, 1).reshape(d, k * d)
        left = transform(precision, side_by_side).reshape(count, d, k, d)
        right = transform(weights, side_by_side).reshape(count, 2, d, k, d)
        pairs = flat(left.swapaxes(1, 2))[:, None] @ flat(right.transpose(0, 1, 3, 4, 2)).mT
        inverse = 1 / self._class_variances
        by_class = xp.stack(
            [(scatter.size - 1)[:, None] * space.class_sizes * inverse, -scatter.classes * inverse**2], 1
        )
        gradient = transform(flat(weights), flat(space.patterns).T) + transform(by_class, space.class_patterns.T)
        pairs += combine(by_class * inverse[:, None], outer(space.class_patterns.T, space.class_patterns.T))
        value = xp.stack([self.logdet, self.rss], 1)
        found = Derivatives(value, gradient, np.array([-1.0, -2.0])[:, None, None] * pairs)
        return add_at(self._eigen_derivatives(), found, 1) if self._design.eigen else found

    def _eigen_derivatives(self) -> Derivatives:
        """Of Σ log(1 + x λ) and -t φ, where v = A⁻¹e₀, x = t v₀ and φ = Σ (score · v)² / (1 + x λ)."""
        xp, scatter, precision, t = self._xp, self._scatter, self.precision, self.eigen_variance
        patterns = self._design.genes.patterns
        k, d, _ = patterns.shape
        is_t = np.eye(k + 1)[0]

        def patterned(vector: Array) -> Array:
            """(sets, k + 1, d): each variance's pattern times the vector. t has none."""
            product = transform(vector, patterns.reshape(k * d, d).T).reshape(-1, k, d)
            return xp.concatenate([xp.zeros_like(product[:, :1]), product], axis=1)

        v = precision[:, 0]
        pulled = patterned(v)
        v_slopes = -pulled @ precision
        x_slopes = t * v_slopes[..., 0] + v[:, :1] * is_t
        x_curvature = -2 * t[..., None] * (pulled @ v_slopes.mT) + symmetrised(outer(v_slopes[..., 0], is_t))
        x_pairs = outer(x_slopes, x_slopes)
        shrunk, effects = self.deflation * scatter.eigenvalues, self.deflation * self.scores
        logdet_x, logdet_xx = shrunk.sum(1)[:, None], -dot(shrunk, shrunk)[:, None, None]
        phi_x, phi_xx = -dot(effects * self.scores, shrunk)[:, None], 2 * dot(effects * self.scores, shrunk**2)
        phi_v, phi_vx = (xp.stack([2 * effects, -2 * effects * shrunk], 1) @ scatter.eigen_scores).swapaxes(0, 1)
        phi_vv = 2 * (scatter.eigen_scores * self.deflation[..., None]).mT @ scatter.eigen_scores
        phi_slopes = matvec(v_slopes, phi_v) + phi_x * x_slopes
        crossed = outer(matvec(v_slopes, phi_vx), x_slopes) - patterned(matvec(precision, phi_v)) @ v_slopes.mT
        phi_curvature = v_slopes @ phi_vv @ v_slopes.mT + symmetrised(crossed)
        phi_curvature += phi_xx[:, None, None] * x_pairs + phi_x[..., None] * x_curvature
        rss_slopes = -t * phi_slopes - dot(effects, self.scores)[:, None] * is_t
        rss_curvature = -t[..., None] * phi_curvature - symmetrised(outer(phi_slopes, is_t))
        return Derivatives(
            xp.zeros((len(v), 2)),
            xp.stack([logdet_x * x_slopes, rss_slopes], 1),
            xp.stack([logdet_xx * x_pairs + logdet_x[..., None] * x_curvature, rss_curvature], 1),
        )


class MeanPart:
    """A single model whose residual variance, `noise`, has the array term's in it."""

    def __init__(self, parameters: Array, products: Products, design: SetDesign) -> None:
        xp, self._design = namespace(parameters), design.mean
        self._xp, self.noise = xp, 1 + parameters[:, -1] ** 2
        self._relative = parameters[:, -1 - len(design.mean.patterns.order) : -1] / xp.sqrt(self.noise)[:, None]
        p, n = design.mean.fixed.shape
        if design.mean.shapes:
            self._solution = solve(self._relative, products, design.mean.patterns)
            logdet, rss, _, uncertainty, effects = self._solution
        else:  # least squares was the fit
            logdet, rss, uncertainty, effects = 0.0, products.total[:, -1, -1], np.eye(p)[None], xp.zeros((1, p))
        self.logdet, self.rss, self._df = logdet + (n - p) * xp.log(self.noise), rss / self.noise, n - p
        self.coefficients, self._covariance = effects[:, -p:], uncertainty[:, -p:, -p:]

    @property
    def covariance(self) -> Array:
        return self.noise[:, None, None] * self._covariance

    def derivatives(self) -> Derivatives:
        """With respect to the terms' variances, then the array's. The solver's are for their ratios to `noise`."""
        xp, noise = self._xp, self.noise[:, None]
        value = xp.stack([self.logdet, self.rss], 1)
        gradient = xp.stack([self._df / self.noise, -self.rss / self.noise], 1)[..., None]
        hessian = (gradient * np.array([[-1.0], [-2.0]]) / noise[..., None])[..., None]
        if not self._design.shapes:
            return Derivatives(value, gradient, hessian)
        _, slopes, curvature = Slopes(self._solution, self._design.patterns).derivatives(self._solution.uncertainty)
        # Ratio a moves by 1 / noise with variance a, and by -ratio / noise with the array's.
        ratios, power = variances_of(self._relative, self._design.widths)[:, None], np.array([[1.0], [2.0]])
        scale = noise[..., None] ** -power
        along, turned = dot(slopes, ratios)[..., None], matvec(curvature, ratios)
        mixed = -(power * slopes + turned)
        last = 2 * power * along + dot(turned, ratios)[..., None]
        rows = xp.concatenate([curvature, mixed[..., None]], axis=3), xp.concatenate([mixed, last], axis=2)[:, :, None]
        of_terms = Derivatives(
            value,
            scale * xp.concatenate([slopes, -along], axis=2),
            (scale / noise[..., None])[..., None] * xp.concatenate(rows, axis=2),
        )
        return add_at(of_terms, Derivatives(xp.zeros_like(value), gradient, hessian), slopes.shape[2])

    def covariance_slopes(self) -> Array:
        """(sets, k, p, p), in the order of `derivatives`."""
        xp, of_noise = self._xp, self.covariance / self.noise[:, None, None]
        if not self._design.shapes:
            return of_noise[:, None]
        slopes = Slopes(self._solution, self._design.patterns).of_covariance(len(self._design.fixed))[0]
        of_noise -= (variances_of(self._relative, self._design.widths)[..., None, None] * slopes).sum(1)
        return xp.concatenate([slopes, of_noise[:, None]], axis=1)


class SetLikelihood:
    """Coefficients are those of the orthonormal fixed basis, for one gene's n samples."""

    def __init__(self, parameters: Array, summary: Summary, design: SetDesign) -> None:
        xp, size, (p, _) = namespace(parameters), summary.scatter.size, design.mean.fixed.shape
        self.variances = variances_of(parameters, design.widths)
        self.scatter = ScatterPart(self.variances, summary.scatter, design)
        self.mean = MeanPart(parameters, summary.mean, design)
        self.logdet = self.scatter.logdet + self.mean.logdet + p * xp.log(size)
        self.rss, self.df = self.scatter.rss + self.mean.rss, residual_df(summary, design)

    def derivatives(self) -> Derivatives:
        xp, (count, k) = namespace(self.variances), self.variances.shape
        total = Derivatives(xp.zeros((count, 2)), xp.zeros((count, 2, k)), xp.zeros((count, 2, k, k)))
        of_mean = self.mean.derivatives()
        total = add_at(add_at(total, self.scatter.derivatives(), 0), of_mean, k - of_mean.gradient.shape[2])
        return total._replace(value=xp.stack([self.logdet, self.rss], 1))


def residual_df(summary: Summary, design: SetDesign) -> Array:
    p, n = design.mean.fixed.shape
    return summary.scatter.size * n - p


def add_at(total: Derivatives, part: Derivatives, start: int) -> Derivatives:
    """The sum, where `part` has only the variances from `start` on. `total` may be overwritten."""
    own, (value, gradient, hessian) = slice(start, start + part.gradient.shape[2]), total
    if namespace(gradient) is not np:
        gradient, hessian = gradient.at[..., own].add(part.gradient), hessian.at[..., own, own].add(part.hessian)
    else:
        gradient[..., own] += part.gradient
        hessian[..., own, own] += part.hessian
    return Derivatives(value + part.value, gradient, hessian)
