"""Settings shared by the tests and the doctests."""

import os

# Two test processes on two cores would otherwise each start a thread for every core.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
