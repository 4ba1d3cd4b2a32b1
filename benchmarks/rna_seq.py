"""From a folder's counts to the table of all sets, beside edgeR's voomLmFit and limma's fry, as whole processes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import inputs
import timing

import gsmixed as gs


def main() -> None:
    parser = inputs.parser(__doc__)
    parser.add_argument("--formula", default="~ group * time")
    options = parser.parse_args()
    counts, samples, sets = (options.folder / name for name in (options.expression, options.samples, options.gene_sets))
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: object) -> str:
            environment = os.environ | {"XDG_CACHE_HOME": folder}
            return subprocess.check_output(list(map(str, command)), env=environment, text=True)

        files = ["--expression", counts, "--samples", samples, "--gene-sets", sets, "--out", Path(folder, "out.tsv")]
        flags = ["--counts", "--formula", options.formula, *(["--subject", options.subject] if options.subject else [])]
        ours = timing.seconds(lambda: run(sys.executable, "-m", "gsmixed", "mixed", *files, *flags))
        script, printed = Path(__file__).with_suffix(".R"), []
        arguments = [counts, samples, sets, options.formula, options.subject or ""]
        theirs = timing.seconds(lambda: printed.append(run("Rscript", script, *arguments)))

    study = gs.Study(counts, samples, subject=options.subject, check_scale=False)
    collection = gs.read_gene_sets(sets)

    def analyse() -> gs.MixedModelResult:
        voomed = gs.Study.from_counts(study.expression, study.samples, subject=options.subject, formula=options.formula)
        return gs.mixed_model(voomed, collection, options.formula)

    print(f"{options.formula}: {len(analyse().table):,} sets, {len(study.samples)} samples; {timing.machine()}")
    warm, working = timing.first_and_warm(analyse)["warm call"], float(printed[0])
    print(f"  whole process, first run ever: {ours:.2f} s; edgeR and limma {theirs:.2f} s ({theirs / ours:.1f} times)")
    print(f"  from counts in memory, warm: {warm:.2f} s; edgeR and limma {working:.2f} s ({working / warm:.1f} times)")


if __name__ == "__main__":
    main()
