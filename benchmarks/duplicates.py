"""How many duplicates are found in two merged database searches, and how many papers are lost.

    python benchmarks/duplicates.py DATA [--searches haematology respiratory] [--copies 1 10]

The searches' authors marked which references are one paper (Rathbone, Carter, Hoffmann and
Glasziou 2015). `--copies` also times a search that many times as large, whose copies differ.
"""

import argparse
import time
from pathlib import Path

import polars as pl

from pu_keras.data.references.duplicates import find_duplicates

SEARCHES = ("haematology", "respiratory")


def read(root: Path, name: str) -> tuple[pl.DataFrame, pl.Series]:
    """The references, and each one's paper."""
    table = pl.read_csv(root / "duplicates" / f"{name}.csv.gz", infer_schema=False)
    return table.drop("paper").rename({"author": "authors", "number": "issue"}), table["paper"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--searches", nargs="*", default=SEARCHES, choices=SEARCHES)
    parser.add_argument("--copies", nargs="*", type=int, default=[1])
    arguments = parser.parse_args()
    for name in arguments.searches:
        references, papers = read(arguments.data, name)
        groups = pl.DataFrame({"paper": papers, "group": find_duplicates(references)})
        found, duplicates = len(groups) - groups.n_unique(), len(groups) - papers.n_unique()
        print(
            f"{name}: {found} of {duplicates} duplicates found ({found / duplicates:.1%}) among "
            f"{len(groups):,} references. Wrong merges: "
            f"{groups.n_unique() - groups['group'].n_unique()}."
        )
        for copies in arguments.copies:
            many = pl.concat(
                references.with_columns(pl.col("title", "volume") + str(i)) for i in range(copies)
            )
            start = time.process_time()
            find_duplicates(many)
            print(f"  {len(many):,} references take {time.process_time() - start:.2f} CPU seconds.")


if __name__ == "__main__":
    main()
