"""Whether a cohort's time per case or its memory grows with its length. The hearts are ACDC's, repeated.

python -m Testing.benchmarks.cohorts COUNT...
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from Testing.benchmarks.timing import python, write_hearts

if __name__ == "__main__":
    for count in map(int, sys.argv[1:]):
        with TemporaryDirectory() as folder:
            table, out = write_hearts(Path(folder) / "hearts.csv", count), Path(folder) / "out"
            line = ["-m", "SegmentationUncertaintyLib", "cohort", "cardiac", table, "--out", out]
            whole, resumed = python(*line), python(*line)
        print(
            f"{count} hearts: {whole.seconds / count:.2f} s each, {whole.peak_gb:.2f} GB in the largest",
            end=" ",
        )
        print(f"process; resumed in {resumed.seconds:.1f} s")
