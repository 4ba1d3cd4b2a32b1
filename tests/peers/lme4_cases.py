"""The models whose lme4 + lmerTest fits are stored in lme4.tsv: study, formula, gene covariance, sets."""

from examples import independent, repeated, weighted, with_gaps

CASES = {
    "model 1": (independent, "~ time", "eigen", 40),
    "no gene covariance": (independent, "~ time", None, 15),
    "studentized": (independent, "~ time", "studentized", 15),
    "model 2": (independent, "~ group * time + (time | gene) + (1 | array)", "eigen", 15),
    "interaction": (independent, "~ group * time", "eigen", 15),
    "polynomial": (independent, "~ poly(time, 2)", "eigen", 15),
    "covariate and batch": (independent, "~ age + time + (1 | batch)", "eigen", 15),
    "missing cells": (with_gaps, "~ time", "eigen", 20),
    "weights": (weighted, "~ time", "eigen", 20),
    "subjects": (repeated, "~ group * time + (time | gene) + (time | subject) + (1 | gene:subject)", None, 10),
}
