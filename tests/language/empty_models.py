"""Uses every atom on empty arguments. It runs as a program, so that a crash of the core fails only one test."""

import re
import sys
from itertools import product

import numpy as np

import sartor as sr
from language.cases import CALLS, run

OTHER_CALLS = ["tanh(X)", "softmax(X, 1)", "mcp(x, 1)", "X @ x", "X.T @ X", "x[[]]", "pnorm(X, 3, 0)", "cumsum(X)"]
POSITIONS = ["objective", "nested", "constraint", "tape"]


def declare_leaves(row_count: int, column_count: int, has_named_sizes: bool) -> dict[str, sr.Expression]:
    rows, columns = ("m", "n") if has_named_sizes else (row_count, column_count)
    vector, matrix, square = np.ones(column_count), np.ones((row_count, column_count)), np.eye(column_count)
    return {
        "x": sr.Variable(columns, value=vector),
        "X": sr.Variable((rows, columns), value=matrix),
        "S": sr.Variable((columns, columns), symmetric=True, value=square),
        "c": sr.Parameter(columns, value=vector),
        "C": sr.Parameter((rows, columns), value=matrix),
        "P": sr.Parameter((columns, columns), value=square),
    }


def check_call(call: str, leaves: dict[str, sr.Expression], position: str) -> None:
    """The optimum must be consistent with the expressions' values at the returned point."""
    arguments = leaves | {name: 1 + sr.sin(leaves[name]) / 9 for name in "xX" if position == "tape"}
    atom = run(call, sr, arguments)
    total = sr.sum(-atom if atom.is_concave() else atom)
    level = sr.Variable(value=1.0)
    cost = sr.square(level + 9) + sum(sr.sum_squares(leaves[a] - leaves[b]) for a, b in ("xc", "XC", "SP"))
    if position == "constraint":
        problem = sr.Problem(sr.Minimize(cost), [total <= level])
    else:
        problem = sr.Problem(sr.Minimize(cost + (sr.logistic(total) if position == "nested" else total) / 9))
    problem.solve(max_iter=300)
    assert np.isfinite(problem.value) and np.isclose(problem.value, problem.objective.value, rtol=1e-4, atol=1e-6)
    assert all(constraint.violation() < 1e-4 for constraint in problem.constraints)


def main() -> None:
    calls = [call for call in CALLS if "keepdims" not in call] + OTHER_CALLS
    solved_count = 0
    for call, shape, has_named_sizes, position in product(calls, [(0, 4), (3, 0)], [False, True], POSITIONS):
        if shape[1] > 0 and not re.search(r"\b[XC]\b", call):
            continue
        print(call, shape, has_named_sizes, position, file=sys.stderr)
        try:
            check_call(call, declare_leaves(*shape, has_named_sizes), position)
        except ValueError, IndexError:
            continue
        solved_count += 1
    print(solved_count)


if __name__ == "__main__":
    main()
