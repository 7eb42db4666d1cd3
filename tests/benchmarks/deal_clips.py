"""Deals each action's clips anew, so that a stitched set has other test clips than those tuned on.

Run: python -m tests.benchmarks.deal_clips CLIPS.npz DEALT.npz SEED

The arrays are named <action>/<clip>, and a clip's place in order of name decides its split.
"""

import random
import sys
from itertools import groupby

import numpy as np


def main(source, target, seed):
    rng, dealt = random.Random(int(seed)), {}
    with np.load(source) as clips:
        for _, group in groupby(sorted(clips.files), key=lambda name: name.split("/")[0]):
            names = list(group)
            dealt |= {
                name: clips[other] for name, other in zip(names, rng.sample(names, len(names)), strict=True)
            }
    np.savez(target, **dealt)


if __name__ == "__main__":
    main(*sys.argv[1:])
