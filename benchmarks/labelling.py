"""How well a review queue's order puts a species together, with no model."""

import time

import numpy as np

from benchmarks.common import data
from cropward_robot.images import decode, working_copy
from ensemble.likeness import look, similar_order


def main() -> None:
    files = sorted(data("seedlings").glob("*/*"))
    files = [files[number] for number in np.random.default_rng(0).permutation(len(files))]
    pictures = [working_copy(decode(file)) for file in files]
    labels = np.array([file.parent.name for file in files])
    start = time.monotonic()
    order = similar_order(np.array([look(picture) for picture in pictures]))
    print(f"{len(files)} plants in {time.monotonic() - start:.1f} s. Neighbours of one species:")
    for name, row in (("shuffled", labels), ("arranged", labels[order])):
        print(f"{name}: {np.mean(row[1:] == row[:-1]):.1%}")


if __name__ == "__main__":
    main()
