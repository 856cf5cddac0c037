"""Writes the pattern of a square sparse matrix with skewed row lengths, for ../spmv.yaml.

Most rows are short and a few are very long, as in a web graph. After `make_matrix.py --rows N`,
run the task with `--set rows=N`.
"""

import argparse
import array
import itertools
import random
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

MEAN_LENGTH = 12  # The task's nnz is this many times its rows.


def row_lengths(rows: int, generator: random.Random) -> list[int]:
    weights = [generator.paretovariate(1.3) for _ in range(rows)]
    scale = rows * MEAN_LENGTH / sum(weights)
    lengths = [min(int(weight * scale), rows) for weight in weights]
    missing = rows * MEAN_LENGTH - sum(lengths)
    while missing > 0:
        row = generator.randrange(rows)
        if lengths[row] < rows:
            lengths[row] += 1
            missing -= 1
    return lengths


def row_columns(row: int, length: int, rows: int, generator: random.Random) -> list[int]:
    """Columns near the diagonal, in a band that widens with the row's length."""
    width = min(rows, max(256, 16 * length))
    first = min(max(row - width // 2, 0), rows - width)
    return sorted(generator.sample(range(first, first + width), length))


def save_int32(path: Path, values: Iterable[int]) -> None:
    data = array.array("i", values)
    order = "<" if sys.byteorder == "little" else ">"
    header = f"{{'descr': '{order}i4', 'fortran_order': False, 'shape': ({len(data)},), }}"
    padded = (header.ljust(117) + "\n").encode()
    path.write_bytes(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(padded)) + padded + bytes(data))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4096)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="a folder")
    arguments = parser.parse_args()
    rows: int = arguments.rows
    if not MEAN_LENGTH <= rows < 2**31 // MEAN_LENGTH:
        parser.error(f"--rows must be from {MEAN_LENGTH} to {2**31 // MEAN_LENGTH - 1}")

    generator = random.Random(arguments.seed)
    lengths = row_lengths(rows, generator)
    columns = (row_columns(row, length, rows, generator) for row, length in enumerate(lengths))
    arguments.out.mkdir(parents=True, exist_ok=True)
    save_int32(arguments.out / "row_start.npy", itertools.accumulate(lengths, initial=0))
    save_int32(arguments.out / "columns.npy", itertools.chain.from_iterable(columns))
    print(f"{rows} rows of {min(lengths)} to {max(lengths)} entries; run with --set rows={rows}")


if __name__ == "__main__":
    main()
