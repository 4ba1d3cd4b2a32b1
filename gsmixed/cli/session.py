"""What the command line sets up around an analysis, as the owner of its process."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from gsmixed.batch.progress import showing_progress
from gsmixed.errors import InputWarning


@contextmanager
def working() -> Iterator[None]:
    warnings.simplefilter("ignore", InputWarning)  # the summary has them
    with showing_progress():
        yield
