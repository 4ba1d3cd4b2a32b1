"""Fits any number of gene sets, each by the path that its data allow."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsmixed.arrays import Floats, Indices
from gsmixed.batch.chunks import CPU_FLOATS, Chunk, chunk_length, even_slices, gather, padded_chunks
from gsmixed.batch.kernels import Runner
from gsmixed.batch.namespaces import put, tree_map
from gsmixed.batch.parallel import in_parallel
from gsmixed.batch.profiles import membership_matrix
from gsmixed.engine.fitting import Inference
from gsmixed.engine.likelihood import Fit
from gsmixed.errors import InputError
from gsmixed.least_squares import fit_genes
from gsmixed.sets import exact
from gsmixed.sets.collapsed import fit_collapsed, predict
from gsmixed.sets.completion import Completion
from gsmixed.sets.design import GeneCovariance, SetTerms, arrange_sets, collapses
from gsmixed.sets.summaries import Members, Scatter, covariance_root, principal_columns, split, studentized, summarise

MAX_EXACT_FLOATS = 2**25  # in one array of one set's exact fit, which holds about ten such
_KEPT_FLOATS = 2**23  # of the genes' eigenvectors, until their sets are fitted


class SetModel(NamedTuple):
    basis: Floats  # (n, p) orthonormal fixed columns
    terms: SetTerms
    gene_covariance: GeneCovariance
    contrasts: Floats  # (f, p) orthonormal: the tested effect, by which genes are ranked
    exact: bool  # whether weights and missing cells get the exact likelihood
    inference: Inference


class Batch(NamedTuple):
    """The first three have one entry a set, and the others follow `rows`. A failed fit is all NaN."""

    fit: Fit
    flat: NDArray[np.bool_]  # the genes differ by nothing that could be called a residual
    carried: NDArray[np.bool_]  # the samples in which the set has a value can carry the fixed effects
    deviations: Floats  # of each gene's BLUP from the set's estimate
    errors: Floats  # the standard errors of those BLUPs


class _Fitted(NamedTuple):
    chunk: Chunk
    fit: Fit
    deviations: Floats  # (sets, genes)
    variances: Floats


def fit_sets(values: Floats, weights: Floats | None, rows: Indices, sizes: Indices, model: SetModel) -> Batch:
    """`rows` lists the sets' rows of `values` and `weights` (genes, n), one set after another. Values are finite."""
    job = _Job(values, weights, rows, sizes, model)
    carried, complete = job.coverage()
    # A test under the model would count a sample that only stands in for a missing one.
    needs_exact = (job.uneven if model.exact else ~complete & bool(model.inference)) | (not job.collapses)
    _check_exact_size(model, sizes[needs_exact])
    found, flat = job.collapsed()
    fit = _in_order([each.fit for each in found], [each.chunk.sets for each in found])
    exactly = job.exactly(np.flatnonzero(needs_exact & carried & ~flat), fit.parameters if job.collapses else None)
    if not job.collapses:  # that fit only told which sets are flat
        found, like = [], exactly[0].fit if exactly else fit
        fit = tree_map(lambda leaf: np.zeros((len(sizes), *leaf.shape[1:]), leaf.dtype), like)
    for each in exactly:
        put(fit, each.chunk.sets, each.fit)
    fit.converged[flat | ~carried] = False
    put(fit[1:], ~fit.converged, tree_map(lambda _: np.nan, fit[1:]))

    deviations, errors = np.full((2, len(rows)), np.nan)
    for (sets, places, present), _, predicted, variances in [*found, *exactly]:
        deviations[places[present]] = np.where(fit.converged[sets, None], predicted, np.nan)[present]
        errors[places[present]] = np.sqrt((variances * fit.residual_variance[sets, None])[present].clip(0))
    return Batch(fit, flat, carried, deviations, errors)


def studentize(values: Floats, weights: Floats | None, basis: Floats) -> Floats:
    """Each gene's least squares residuals over their own standard errors; 0 where a cell is missing."""
    found = np.empty(values.shape)
    for part in even_slices(len(values), basis.size):
        own = None if weights is None else weights[part]
        fits, scale = fit_genes(values[part], own, basis), np.ptp(values[part], axis=1)
        if own is None:
            found[part] = studentized(fits.residuals, fits.leverage[0], len(basis) - basis.shape[1], scale)
        else:
            df = np.count_nonzero(own, axis=1) - fits.rank
            found[part] = studentized(fits.residuals, fits.leverage, df, scale * own.max(axis=1) ** 0.5)
    return found


class _Job:
    def __init__(self, values: Floats, weights: Floats | None, rows: Indices, sizes: Indices, model: SetModel) -> None:
        self.values, self.weights, self.rows, self.sizes, self.model = values, weights, rows, sizes, model
        self.members, self.runner = membership_matrix(rows, sizes, len(values)), Runner()
        self.collapses = collapses(model.basis, model.terms, model.gene_covariance)
        self.design = arrange_sets(model.basis, model.terms, self.collapses and model.gene_covariance == "eigen")
        if not self.design.genes.class_sizes[-1]:
            raise InputError("Too few samples: the gene terms of the formula leave no residual. Use fewer of them.")
        self.uneven = np.zeros(len(sizes), bool) if weights is None else self.members @ (weights != 1).any(axis=1) > 0
        self.loadings = studentize(values, weights, model.basis) if model.gene_covariance else values[:, :0]
        if model.gene_covariance == "eigen":
            self.loadings = covariance_root(self.loadings)

    def coverage(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Whether the samples in which each set has a value can carry the fixed effects, and whether they are all."""
        carried, basis = np.ones(len(self.sizes), bool), self.model.basis
        if self.weights is None:
            return carried, carried
        seen = self.members.astype(bool) @ (self.weights > 0)
        gappy = np.flatnonzero(~seen.all(axis=1))
        for sets in np.array_split(gappy, len(gappy) // chunk_length(basis.size) + 1):
            smallest = np.linalg.eigvalsh((seen[sets, None] * basis.T) @ basis)[:, 0]
            carried[sets] = (smallest > 1e-10) & (seen[sets].sum(axis=1) > basis.shape[1])
        return carried, np.asarray(seen.all(axis=1))

    def collapsed(self) -> tuple[list[_Fitted], NDArray[np.bool_]]:
        """All sets, as if complete; and which are flat."""
        design, sizes, (n, d) = self.design, self.sizes, self.design.genes.basis.shape
        shared, inference = (design, self.model.contrasts), self.model.inference
        loadings = self.loadings if design.eigen else self.values[:, :0]
        if self.weights is None:
            genes, all_means = split(self.values, design.genes), self.members @ self.values / sizes[:, None]
        else:
            codes = design.genes.codes if design.genes.classes.size else None
            completion = Completion(self.values, self.weights, self.model.basis, codes)

        def summary(chunk: Chunk) -> tuple[Scatter, Members, Floats]:
            rows, present = self.rows[chunk.places], chunk.present
            if self.weights is None:
                members, means = gather(genes, rows, present), all_means[chunk.sets]
            else:
                cells = completion.complete(rows, present)
                if (even := ~self.uneven[chunk.sets]).any():
                    cells[even] = gather(self.values, rows[even], present[even])
                members, means = split(cells, design.genes), cells.sum(axis=1) / sizes[chunk.sets, None]
            centred = gather(loadings, rows, present, centre=True)
            return *summarise(members, split(means, design.genes), centred, present, d), means

        def fit(sets: Indices) -> list[tuple[_Fitted, NDArray[np.bool_]]]:
            chunks = padded_chunks(sizes, sets, lambda size: size * n)
            scatters, members, means = zip(*in_parallel(summary, chunks, "Reducing the sets"), strict=True)
            rank = self.runner.padded(scatters[0].eigenvalues.shape[1])
            scatter = tree_map(lambda *parts: np.concatenate(parts), *(_with_rank(each, rank) for each in scatters))
            fitted = self.runner.run(fit_collapsed, (scatter, np.concatenate(means)), shared, inference)
            found, start = [], 0
            for chunk, own in zip(chunks, members, strict=True):
                part = slice(start, start := start + len(chunk.sets))
                own_fit, predictor = tree_map(lambda leaf, part=part: leaf[part], fitted)
                found.append((_Fitted(chunk, own_fit, *predict(predictor, own)), np.isnan(scatter.classes[part, -1])))
            return found

        groups = in_parallel(fit, self._groups(), "Fitting the sets")
        found, flat = zip(*(each for group in groups for each in group), strict=True)
        return list(found), _in_order(list(flat), [each.chunk.sets for each in found])

    def exactly(self, chosen: Indices, nearby: Floats | None) -> list[_Fitted]:
        """`nearby` are all sets' parameters from `collapsed`."""
        model, n = self.model, len(self.model.basis)
        weights = np.ones(self.values.shape) if self.weights is None and len(chosen) else self.weights
        widths = model.terms.widths(model.gene_covariance)

        def fit(chunk: Chunk) -> _Fitted:
            assert weights is not None
            size = chunk.places.shape[1]
            padding = ((0, 0), (0, self.runner.padded(size) - size))
            rows, present = np.pad(self.rows[chunk.places], padding), np.pad(chunk.present, padding)
            values, precisions, loadings = (
                gather(each, rows, present) for each in (self.values, weights, self.loadings)
            )
            shapes = np.full(values.shape, n**-0.5)
            if model.gene_covariance == "studentized":
                shapes, loadings = loadings, np.ones_like(values[..., :1])
            elif loadings.shape[1] < loadings.shape[2]:
                loadings = principal_columns(loadings)[1]
            start = None
            if nearby is not None:
                variance = np.mean(1 / np.where(precisions > 0, precisions, 1), axis=(1, 2), where=precisions > 0)
                start = np.nan_to_num(nearby[chunk.sets], nan=1.0) * np.sqrt(variance)[:, None]
            design = exact.exact_design(model.basis, model.terms, loadings.shape[2], model.contrasts)
            cells = exact.SetCells(values, precisions, shapes, loadings)
            fitted, deviations, variances = self.runner.run(
                exact.fit_exact, (cells, start), design, widths, model.inference
            )
            return _Fitted(chunk, fitted, deviations[:, :size], variances[:, :size])

        floats = partial(exact.floats_per_set, model.terms, model.basis.shape)
        return list(in_parallel(fit, padded_chunks(self.sizes, chosen, floats, self.runner.floats), "Fitting exactly"))

    def _groups(self) -> list[Indices]:
        """Sets of like size that are fitted together.

        Large and small take turns: the large ones' decompositions leave the interpreter to another thread.
        """
        order, n = np.argsort(-self.sizes, kind="stable"), len(self.model.basis)
        kept = self.sizes[order] * (
            np.minimum(self.sizes[order], n) * self.design.eigen + self.design.genes.basis.shape[1]
        )
        load = np.maximum(kept / _KEPT_FLOATS * CPU_FLOATS, self.design.floats_per_set) / self.runner.floats
        ends = np.cumsum(load) * np.ceil(load.sum()) / load.sum()
        groups = np.split(order, np.flatnonzero(np.diff(np.ceil(ends - 1e-9))) + 1)
        return [groups[place // 2 if place % 2 == 0 else -1 - place // 2] for place in range(len(groups))]


def _with_rank(scatter: Scatter, rank: int) -> Scatter:
    (count, own, d), eigenvalues = scatter.eigen_scores.shape, np.zeros((len(scatter.size), rank))
    scores = np.zeros((count, rank, d))
    eigenvalues[:, :own], scores[:, :own] = scatter.eigenvalues, scatter.eigen_scores
    return scatter._replace(eigenvalues=eigenvalues, eigen_scores=scores)


def _in_order(parts: list[Any], sets: list[Indices]) -> Any:
    back = np.argsort(np.concatenate(sets))
    return tree_map(lambda *leaves: np.concatenate(leaves)[back], *parts)


def _check_exact_size(model: SetModel, sizes: Indices) -> None:
    if len(sizes) and exact.floats_per_set(model.terms, model.basis.shape, int(sizes.max())) > MAX_EXACT_FLOATS:
        raise InputError(
            f"The exact fit of {sizes.max():,} genes on {len(model.basis):,} samples would need over "
            f"{80 * MAX_EXACT_FLOATS / 1e9:.0f} GB. Lower max_size, or use the default df with exact=False."
        )
