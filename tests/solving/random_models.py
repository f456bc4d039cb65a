"""Seeded random convex models, judged by Clarabel. From the folder `tests`:

    python -m solving.random_models [FIRST [COUNT]] [--family NAME ...] [--minutes M] [--verbose]

Clarabel always solves the plain twin of a disguised model.
"""

import argparse
import itertools
import sys
import time
import warnings
from collections import Counter
from typing import NamedTuple

import cvxpy
import numpy as np

import sartor
from solving.random_atoms import NestedAtoms
from solving.random_learning import Learning

# The generator, and whether sartor's model is disguised.
FAMILIES = {
    "atoms": (NestedAtoms, False),
    "disguised-atoms": (NestedAtoms, True),
    "learning": (Learning, False),
    "disguised-learning": (Learning, True),
}


PATIENCE = 20  # seconds of processor time; a longer solve is a hang


def solve_patiently(solver, verbose, limit=3 * PATIENCE):
    """A time limit that passes while other processes hold the machine does not count."""
    started, result = time.process_time(), solver.solve(verbose=verbose, time_limit=limit)
    if result.status != sartor.TIME_LIMIT or time.process_time() - started > PATIENCE:
        return result
    return solve_patiently(solver, verbose, 4 * limit)


class Fault(NamedTuple):
    kind: str
    details: str


class Trial:
    """One model, solved by both."""

    def __init__(self, family, seed, verbose=False):
        generator, disguised = FAMILIES[family]
        self.theirs, self.ours = generator(cvxpy, seed), generator(sartor, seed, disguised)
        self.twin, problem = self.theirs.problem(), self.ours.problem()
        self.sense = 1 if isinstance(self.twin.objective, cvxpy.Minimize) else -1
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if verbose:
                print(problem.explain())
            solver = problem.compile()
            self.early = solver.solve(max_iter=1 + seed % 5, time_limit=PATIENCE)
            self.result = solve_patiently(solver, verbose)
            try:
                self.twin.solve(solver="CLARABEL")
                self.reference = self.twin.status
            except cvxpy.SolverError:
                self.reference = "failed"
            self.fault = self.wrong_status() or (self.wrong_numbers() if self.reference == "optimal" else None)

    def wrong_status(self):
        status, twin = self.result.status, self.twin
        if status == sartor.TIME_LIMIT:
            return Fault("hang", f"{self.result.iterations} iterations")
        if self.reference not in ("optimal", "infeasible", "unbounded") or status == self.reference:
            return None
        # Clarabel says "unbounded" of a falling ray, whether or not any point is feasible.
        if (self.reference, status) == ("unbounded", "infeasible"):
            bare = cvxpy.Problem(cvxpy.Minimize(0), twin.constraints)
            if bare.solve(solver="CLARABEL") == np.inf:
                return None
        # Where the objective levels off or falls like a logarithm, Clarabel stops at a far point and calls it optimal.
        reach = max(np.abs(v.value).max() for v in twin.variables()) if self.reference == "optimal" else 0
        if status == sartor.UNBOUNDED and reach > 1e5:
            self.reference = "optimal, beyond 1e5"
        elif not (status == sartor.UNATTAINED and reach > 10):
            kind = "stall" if status in (sartor.STALLED, sartor.ITERATION_LIMIT) else f"wrong {status}"
            return (self.reference == "optimal" and self.wrong_bound()) or Fault(kind, f"{twin.value:.9g} is the value")
        return None

    def size(self):
        return max(abs(self.twin.solution.opt_val), self.theirs.least)

    def wrong_bound(self):
        # The value at Clarabel's point is a fact, where its own figure is only as good as its tolerance.
        reached = np.nanmax(self.sense * np.array([self.twin.solution.opt_val, self.twin.objective.value]))
        for result in (self.early, self.result):
            bound = -np.inf if result.bound is None else self.sense * result.bound / self.ours.objective_unit
            if bound > reached + 3e-7 * self.size():
                return Fault("understated gap", f"bound {bound:.9g} beyond {reached:.9g} at {result.iterations}")
        return None

    def wrong_numbers(self):
        if fault := self.wrong_bound():
            return fault
        twin, best, allowed = self.twin, self.twin.solution.opt_val, 1e-5 * self.size()
        for place, (variable, _) in enumerate(self.theirs.variables):
            if variable.id in {used.id for used in twin.variables()}:
                variable.save_value(self.ours.undisguised(self.result, place))
        value, at_point = self.result.value / self.ours.objective_unit, twin.objective.value
        # A value beyond Clarabel's must be one that CVXPY finds too, at sartor's point.
        if self.sense * (value - best) < -allowed:
            best = at_point
        # Within the tolerance of a domain's edge, CVXPY's value can be NaN, and that of matrix_frac can be anything.
        is_defined = np.isfinite(at_point) and cvxpy.MatrixFrac not in twin.atoms()
        if not abs(value - best) <= allowed or (is_defined and abs(value - at_point) > allowed):
            return Fault("wrong optimal", f"value {value:.9g}, at the point {at_point:.9g}, against {best:.9g}")
        for rule in twin.constraints:
            terms = max(np.abs(side.value).max() for side in rule.args)
            if np.max(rule.violation()) > 1e-4 * max(terms, 1):
                return Fault("wrong optimal", f"violation {np.max(rule.violation()):.1e} of {terms:.1e}")
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("count", type=int, nargs="?", default=500, help="of seeds, each used by every family")
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--minutes", type=float, help="run for this long, whatever the count")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * (options.minutes or np.inf)
    references, engines, faults = Counter(), Counter(), Counter()
    for seed in itertools.islice(itertools.count(options.first), None if options.minutes else options.count):
        if time.monotonic() > deadline:
            break
        for family in options.family:
            trial = Trial(family, seed, options.verbose)
            references[trial.reference] += 1
            engines[trial.result.method.split(",")[0]] += 1
            if trial.fault:
                faults[trial.fault.kind] += 1
                print(f"{family} {seed}: {': '.join(trial.fault)} ({trial.result.method})", flush=True)
    print(
        f"{references.total()} models\nClarabel: {dict(references)}\nengines: {dict(engines)}\nfaults: {dict(faults)}"
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
