"""Run every benchmark, or those whose module or name contains one of the words given."""

import sys
from importlib import import_module

from .harness import HEADER, run

MODULES = ["steps", "search"]

words = [word.lower() for word in sys.argv[1:]]
print(HEADER)
for module in [word for word in words if word in MODULES] or MODULES:
    names = [word for word in words if word not in MODULES]
    for case in import_module(f"benchmarks.{module}").cases():
        if not names or any(word in case.name.lower() for word in names):
            print(run(case), flush=True)
