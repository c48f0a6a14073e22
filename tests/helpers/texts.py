"""A generated table with a note that hardly repeats, a job title that does, and a number."""

import numpy as np
import polars as pl

_FILLERS = ["the", "pump", "was", "seen", "by", "o'neil", "at", "3.5", "bar", "café", "東京", "привет", "100%"]
_FILLERS += ["back\\slash", "again", "today", "left", "valve"]
_RANKS = ["Senior", "Junior", "Lead", "Acting", "Deputy"]
_JOBS = ["nurse", "clerk", "driver", "chemist", "guard", "cook", "pilot", "judge"]


def notes(n_rows, seed=0):
    """The target rises by 3 with the word "urgent", falls by 1 with "routine", and rises by 2 for a senior job."""
    random = np.random.default_rng(seed)
    signs = random.choice(["URGENT!", "routine", "noted"], n_rows)
    texts = [" ".join(random.permutation([sign, *random.choice(_FILLERS, 4)])) for sign in signs]
    ranks = random.choice(_RANKS, n_rows)
    jobs = [f"{rank} {job}" for rank, job in zip(ranks, random.choice(_JOBS, n_rows), strict=True)]
    y = 3 * (signs == "URGENT!") - (signs == "routine") + 2 * (ranks == "Senior") + random.normal(0, 0.7, n_rows)
    return pl.DataFrame({"note": texts, "job": jobs, "x": random.normal(size=n_rows)}), y
