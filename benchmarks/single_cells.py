"""Time and memory of `pseudobulk` on an h5ad of a million cells. Run: python benchmarks/single_cells.py FOLDER

The file, of 4 GB, is written to FOLDER once. The peer loads it, and sums by one sparse product.
"""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata.io import sparse_dataset, write_elem
from scipy.sparse import csr_matrix

CELLS, GENES, BLOCK = 1_000_000, 20_000, 20_000
REPORT = """
import resource
used = resource.getrusage(resource.RUSAGE_SELF)
print(f"{used.ru_utime + used.ru_stime:.1f} CPU s, {used.ru_maxrss / 1e6:.2f} GB")"""
RUNS = {
    "pseudobulk": "import gsmixed as gs; gs.pseudobulk(path, sample=['donor', 'time'], by='type', formula='~ time')",
    "load and sum": "import anndata, numpy as np, scipy.sparse as sp; a = anndata.read_h5ad(path); "
    "codes = a.obs.groupby(['donor', 'time', 'type'], observed=True).ngroup(); "
    "sp.csr_matrix((np.ones(len(a), 'f4'), (codes, np.arange(len(a))))) @ a.X",
}


def write(path):
    """20 donors × 4 times × 12 types. One block of cells is repeated, with about 500 genes detected in each."""
    rng = np.random.default_rng(0)
    level = rng.lognormal(0, 1.2, GENES)
    genes = rng.choice(GENES, (BLOCK, 530), p=level / level.sum()).ravel()
    block = csr_matrix(
        (rng.geometric(0.4, genes.size).astype("f4"), (np.arange(BLOCK).repeat(530), genes)), (BLOCK, GENES)
    )
    labels = {name: pd.Categorical(rng.integers(count, size=CELLS)) for name, count in (("donor", 20), ("type", 12))}
    obs = pd.DataFrame(labels | {"time": rng.integers(4, size=CELLS)}).rename(index=str)
    with h5py.File(path, "w") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        write_elem(file, "obs", obs)
        write_elem(file, "var", pd.DataFrame(index=[f"g{number}" for number in range(GENES)]))
        write_elem(file, "X", block, dataset_kwargs={"chunks": (2**18,)})
        for _ in range(CELLS // BLOCK - 1):
            sparse_dataset(file["X"]).append(block)


if __name__ == "__main__":
    if not (path := Path(sys.argv[1]) / "million.h5ad").exists():
        write(path)
    for name, code in RUNS.items():
        print(name, end=": ", flush=True)
        subprocess.run([sys.executable, "-c", f"import sys; path = sys.argv[1]; {code}{REPORT}", path], check=True)
