"""The sampled data usage: about as many weeds as crops (our reading of Jiang et al., Equation 2)."""

import numpy as np

from ingest.pictures import Images

ALPHA, BETA = 0.7, 0.3


def sample_weeds(train: Images, seed: int) -> Images:
    """Every crop, and a quota of as many weeds.

    A weed class's part of the quota is ALPHA times its share of the weeds, plus BETA over the number of
    weed classes. A class that has fewer images than that gives all that it has.
    """
    rng = np.random.default_rng(seed)
    crops = np.flatnonzero(train.is_crop)
    weed_classes, sizes = np.unique(train.labels[~train.is_crop], return_counts=True)
    quotas = len(crops) * (ALPHA * sizes / sizes.sum() + BETA / len(sizes))
    weeds = [
        rng.permutation(np.flatnonzero(train.labels == label))[: max(1, round(quota))]
        for label, quota in zip(weed_classes, quotas, strict=True)
    ]
    return train.where(np.sort(np.concatenate([crops, *weeds])))
