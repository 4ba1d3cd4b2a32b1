"""The mixed model the plain way: one row an observation, and the whole covariance matrix."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize


class Term(NamedTuple):
    """Independent draws, one a level, of k effects. `columns` is (observations, levels, k)."""

    columns: np.ndarray

    @classmethod
    def grouped(cls, codes, effects):
        indicators = codes[:, None] == np.unique(codes)
        return cls(indicators[:, :, None] * np.reshape(effects, (len(codes), 1, -1)))


class Model:
    def __init__(self, response, fixed, terms, weights=None):
        self.response, self.fixed, self.terms = response, fixed, terms
        self.noise = np.eye(len(response)) if weights is None else np.diag(1 / weights)
        self.random = np.hstack([term.columns.reshape(len(response), -1) for term in terms])

    def prior(self, covariances):
        blocks = zip(self.terms, covariances, strict=True)
        return block_diag(*(np.kron(np.eye(term.columns.shape[1]), block) for term, block in blocks))

    def at(self, covariances, residual):
        """The REML criterion, the coefficients, their covariance, and the inverse of V."""
        marginal = self.random @ self.prior(covariances) @ self.random.T + residual * self.noise
        inverse = np.linalg.inv(marginal)
        covariance = np.linalg.inv(self.fixed.T @ inverse @ self.fixed)
        coefficients = covariance @ self.fixed.T @ inverse @ self.response
        errors = self.response - self.fixed @ coefficients
        logdets = np.linalg.slogdet(marginal)[1] - np.linalg.slogdet(covariance)[1]
        criterion = logdets + errors @ inverse @ errors + (len(errors) - len(coefficients)) * np.log(2 * np.pi)
        return criterion, coefficients, covariance, inverse

    def predict(self, covariances, residual, on_fixed, on_random):
        """BLUPs of on_fixed β + on_random u, one a row, and their prediction errors."""
        _, coefficients, covariance, inverse = self.at(covariances, residual)
        prior = self.prior(covariances)
        with_data = on_random @ prior @ self.random.T
        blups = on_fixed @ coefficients + with_data @ inverse @ (self.response - self.fixed @ coefficients)
        unknown = on_fixed - with_data @ inverse @ self.fixed
        errors = on_random @ prior @ on_random.T - with_data @ inverse @ with_data.T + unknown @ covariance @ unknown.T
        return blups, np.sqrt(np.diag(errors))

    def lowest_criterion(self):
        widths = [term.columns.shape[2] for term in self.terms]

        def criterion(point):
            roots = np.split(point[1:], np.cumsum(np.square(widths))[:-1])
            roots = [root.reshape(k, k) for root, k in zip(roots, widths, strict=True)]
            return self.at([root @ root.T for root in roots], np.exp(point[0]))[0]

        return minimize(criterion, np.concatenate([[-1], *(0.5 * np.eye(k).ravel() for k in widths)])).fun


def studentize(values, fixed, weights=None):
    """Each gene's internally studentized residuals, and 0 where a cell is missing."""
    studentized = np.zeros(values.shape)
    for gene, row in enumerate(values):
        seen = ~np.isnan(row)
        root = np.ones(seen.sum()) if weights is None else np.sqrt(weights[gene, seen])
        hat = (root[:, None] * fixed[seen]) @ np.linalg.pinv(root[:, None] * fixed[seen])
        residuals = root * row[seen] - hat @ (root * row[seen])
        studentized[gene, seen] = residuals / np.sqrt(residuals @ residuals / (seen.sum() - np.trace(hat)))
        studentized[gene, seen] /= np.sqrt(1 - np.diag(hat))
    return studentized


def gene_set_model(values, fixed, gene_columns, gene_covariance, groupings=(), weights=None):
    """Terms: gene, each (codes, columns, by_gene) of `groupings`, array, then the gene covariance."""
    gene, sample = np.nonzero(~np.isnan(values))
    ones = np.ones(len(gene))
    terms = [Term.grouped(gene, gene_columns[sample])]
    for codes, columns, by_gene in groupings:
        terms.append(Term.grouped(codes[sample] + by_gene * len(codes) * gene, columns[sample]))
    terms.append(Term.grouped(sample, ones))
    residuals = studentize(values, fixed, weights)
    if gene_covariance == "eigen":
        spectrum, vectors = np.linalg.eigh(np.cov(residuals))
        terms.append(Term((vectors * np.sqrt(spectrum.clip(0)))[gene, :, None]))
    if gene_covariance == "studentized":
        terms.append(Term.grouped(ones, residuals[gene, sample]))
    return Model(values[gene, sample], fixed[sample], terms, None if weights is None else weights[gene, sample])
