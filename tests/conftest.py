import gc
import os

from hypothesis import HealthCheck, settings

# Seeded, and without deadlines: the first example of a run may wait for the compiler.
settings.register_profile(
    "weald", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("weald")

os.environ["MPLBACKEND"] = "agg"  # no test opens a window

gc.set_threshold(200_000)  # as the command does: searching the many imported objects would slow every test
