"""The gene set model on arrays, for other tools to build on. docs/engine.md is the manual."""

from gsmixed.engine.single import test
from gsmixed.sets.backend import Design, SetFits, build_design, fit

__all__ = ["Design", "SetFits", "build_design", "fit", "test"]
