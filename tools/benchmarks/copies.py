"""Times the search for copies among many photos, from their signatures."""

import argparse
from functools import partial

import common
import numpy as np

from mmfood.apis import print_table
from mmfood.data.duplicates import SIGNATURE_BYTES, copy_groups

PLANTED = 500
HASH_BYTES = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="+", default=[10_000, 100_000])
    rows = []
    for photos in parser.parse_args().photos:
        rng = np.random.default_rng(0)
        # Random colour grids have no structure that the search could use, so they are its hardest case.
        signatures = rng.integers(20, 236, (photos, SIGNATURE_BYTES), dtype=np.uint8)
        signatures[:PLANTED] = signatures[-PLANTED:]
        signatures[:PLANTED, HASH_BYTES:] += rng.integers(0, 4, (PLANTED, SIGNATURE_BYTES - HASH_BYTES), dtype=np.uint8)
        groups = copy_groups(signatures)
        found = np.count_nonzero(groups[:PLANTED] == groups[-PLANTED:])
        rows.append([f"{photos:,}", f"{common.seconds(partial(copy_groups, signatures)):.1f}", f"{found} of {PLANTED}"])
    print_table(["Photos", "seconds", "planted copies found"], rows)


if __name__ == "__main__":
    main()
