"""Times sartor beside the fastest of its peers, and prints Markdown tables. docs/benchmarks.md has the method."""

import os

# Libraries read these when they load. A cell that asks for all threads raises them for itself.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")})
# These would hold the peers' BLAS to kernels that are not the best for this processor.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import argparse
import json
import platform
import re
import sys
import warnings
from importlib.metadata import distributions
from pathlib import Path

import general
import grid
import growth
import latency
import report

JOBS = grid.JOBS | general.JOBS | growth.JOBS | latency.JOBS
SHOWN = "numpy scipy scikit-learn liblinear-official skglm celer adelie rehline cvxpy clarabel scs osqp piqp highspy"


def machine() -> str:
    versions = {package.name: package.version for package in distributions()}
    packages = ", ".join(f"{name} {versions[name]}" for name in SHOWN.split() if name in versions)
    return f"{grid.CORES} cores of {platform.machine()}, Python {platform.python_version()}, {packages}."


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="keeps the cells whose name this regex finds")
    parser.add_argument("--list", action="store_true", help="prints the cells' names")
    parser.add_argument("--alone", type=int, default=0, metavar="N", help="runs only sartor, N times, in this process")
    parser.add_argument("--save", type=Path, metavar="JSON", help="adds the results to this file, cell by cell")
    parser.add_argument("--resume", action="store_true", help="leaves out the cells that the file already has")
    parser.add_argument("--publish", action="store_true", help="rewrites the tables and the plot in the docs")
    settings = parser.parse_args()
    settings.names = [name for name in JOBS if re.search("|".join(settings.patterns), name)]
    if not settings.names:
        parser.error("no cell has such a name; see --list")
    if settings.alone and (settings.save or settings.publish):
        parser.error("--alone gives nothing to save or publish")
    return settings


def main() -> None:
    settings = arguments()
    if settings.list:
        return print(*settings.names, sep="\n")
    warnings.simplefilter("ignore")
    records = json.loads(settings.save.read_text()) if settings.save and settings.save.exists() else {}
    for name in (name for name in settings.names if not (settings.resume and name in records)):
        try:
            records[name] = JOBS[name](settings.alone)
        except RuntimeError as error:
            records[name] = {"error": str(error)}
        print(f"{name}: {report.progress(records[name])}", file=sys.stderr, flush=True)
        if settings.save:
            settings.save.write_text(json.dumps(records, indent=1))
    if not settings.alone:
        print(machine(), *report.sections({name: records[name] for name in settings.names}).values(), sep="\n\n")
    if settings.publish:
        if missing := JOBS.keys() - records.keys():
            sys.exit(f"the docs need every cell, and {min(missing)} is missing")
        report.publish({name: records[name] for name in JOBS}, machine())
    return None


if __name__ == "__main__":
    main()
