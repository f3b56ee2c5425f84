"""How many duplicates are found in merged database searches, and how many papers are lost.

    python benchmarks/duplicates.py DATA [--further FOLDER...] [--copies 1 10]

The searches' authors marked which references are one paper (Rathbone, Carter, Hoffmann and
Glasziou 2015). A further folder is one of bib-dedupe's data sets. `--copies` also times a search
that many times as large, whose copies differ.
"""

import argparse
import time
from pathlib import Path

import polars as pl

from pu_keras.data.references.duplicates import find_duplicates

SEARCHES = ("haematology", "respiratory")
NAMES = {"author": "authors", "number": "issue"}


def read(root: Path, name: str) -> tuple[pl.DataFrame, pl.Series]:
    """The references, and each one's paper."""
    table = pl.read_csv(root / "duplicates" / f"{name}.csv.gz", infer_schema=False)
    return table.drop("paper").rename(NAMES), table["paper"]


def read_further(folder: Path) -> tuple[pl.DataFrame, pl.Series]:
    table = pl.read_csv(folder / "records_pre_merged.csv", infer_schema=False)
    merged = pl.read_csv(folder / "merged_record_ids.csv")["merged_ids"]
    papers = {each: group for group in merged for each in group.split(";")}
    return table.rename(NAMES), table["ID"].replace(papers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--further", nargs="*", type=Path, default=[])
    parser.add_argument("--copies", nargs="*", type=int, default=[1])
    arguments = parser.parse_args()
    searches = {name: read(arguments.data, name) for name in SEARCHES}
    searches |= {folder.name: read_further(folder) for folder in arguments.further}
    for name, (references, papers) in searches.items():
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
