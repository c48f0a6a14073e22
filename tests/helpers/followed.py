"""Generated tables with a time to an event."""

import numpy as np
import polars as pl


def followed_table(n_rows=400, seed=0):
    """Whole days, so that times tie. `age` and `stage` matter, and `noise` and `site` do not."""
    random = np.random.default_rng(seed)
    age = random.normal(60, 10, n_rows)
    stage = random.integers(3, size=n_rows)
    event_time = random.exponential(300 * np.exp(-(age - 60) / 12 - 0.6 * (stage - 1)))
    censoring_time = random.uniform(1, 900, n_rows)
    return pl.DataFrame(
        {
            "age": age.round(3),
            "stage": np.array(["low", "mid", "high"])[stage],
            "noise": pl.Series(random.normal(size=n_rows).round(3)).scatter(range(0, n_rows, 9), None),
            "site": random.choice(["north", "south"], n_rows),
            "death": 1 * (event_time <= censoring_time),
            "days": np.ceil(np.minimum(event_time, censoring_time)).astype(int),
        }
    )


def split_target(table):
    return table.drop("death", "days"), table["death", "days"]
