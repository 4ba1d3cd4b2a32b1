"""Spreads the leading axis of a batch over all local devices."""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def shardings(length: int) -> tuple[NamedSharding | None, NamedSharding | None]:
    """For arrays whose first axis has this length, and for those that every device needs whole."""
    devices = jax.local_devices()
    if len(devices) == 1 or length % len(devices):
        return None, None
    mesh = Mesh(np.array(devices), ("batch",))
    return NamedSharding(mesh, PartitionSpec("batch")), NamedSharding(mesh, PartitionSpec())
