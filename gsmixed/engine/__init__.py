"""Linear mixed models on arrays, for other tools to build on. docs/engine.md is the manual."""

from gsmixed.engine.design import Design
from gsmixed.engine.single import ModelFit, TestResult, build_design, criterion, fit, random_term, test

__all__ = ["Design", "ModelFit", "TestResult", "build_design", "criterion", "fit", "random_term", "test"]
