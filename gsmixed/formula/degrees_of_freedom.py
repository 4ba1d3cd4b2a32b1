"""SAS's containment rule for the denominator degrees of freedom, which follows from the design alone."""

import numpy as np

from gsmixed.arrays import Floats, Indices, new_directions
from gsmixed.formula.hypothesis import Hypothesis
from gsmixed.formula.units import df_between
from gsmixed.sets.design import GeneCovariance, SetTerms, columns_of, gene_space


def containment_df(sizes: Indices, hypothesis: Hypothesis, terms: SetTerms, gene_covariance: GeneCovariance) -> Floats:
    """Those of the smallest random term that contains the tested one or, if none does, the residual's."""
    n = len(hypothesis.basis)
    between = (df_between(hypothesis, term.codes, terms.shared) for term in terms.shared)
    containing = [np.full(len(sizes), df) for df in between if df]
    own = new_directions(np.empty((n, 0)), columns_of(terms.own, n))
    for term in hypothesis.terms:
        columns = hypothesis.columns.centred[:, hypothesis.columns.of([term])]
        if not new_directions(own, columns).size:
            containing.append((sizes - 1) * columns.shape[1])
    residual = (sizes - 1) * gene_space(terms, n).class_sizes[-1] - (gene_covariance == "studentized")
    return np.asarray(np.min(containing or [residual], axis=0), float)
