"""Calls of every atom, as text that both libraries run. `x` is a vector, `X` a matrix and `S` a symmetric one."""

from functools import cache

import numpy as np

_rng = np.random.default_rng(0)
_root = _rng.standard_normal((4, 4))
DATA = {
    "np": np,
    "c": np.array([0.5, 1.5, 1.0, 2.0]),
    "C": _rng.standard_normal((3, 4)),
    "P": _root @ _root.T + np.eye(4),
}
# Inside every atom's domain.
POINT = {"x": _rng.uniform(0.6, 1.9, 4), "X": _rng.uniform(0.6, 1.9, (3, 4)), "S": np.eye(4) + _root.T @ _root / 8}

_AXES = ["", ", axis=0", ", axis=1", ", axis=0, keepdims=True", ", axis=1, keepdims=True", ", keepdims=True"]
_REDUCTIONS = "sum(X mean(X max(X min(X ptp(X log_sum_exp(X sum_squares(X norm1(X norm_inf(X pnorm(X,2 sum_largest(X,2"
_REDUCTIONS += " sum_smallest(X,2 geo_mean(X std(X quad_over_lin(X,x[0] cvar(X,0.4"
_SCALAR_IN_CVXPY = "std(X", ", keepdims=True"

_OTHERS = """
    multiply(c, X); multiply(X, c[:3, None]); matmul(C, x); matmul(x, C.T); matmul(X, P); sum([x[0], x[1], 1]);
    transpose(X); transpose(X, (0, 1)); swapaxes(X, 0, 1); squeeze(X[:1]); reshape(X, (2, 6), "F");
    reshape(X, (-1, 2), "C"); vec(X, "F"); vec(X, "C"); broadcast_to(x, (2, 4)); hstack([x, 1, x[0]]); hstack([X, C]);
    vstack([x, X]); concatenate([X, C], 1); concatenate([x, c]); concatenate([X, C], None); stack([x, c]);
    stack([x, c], 1); bmat([[X, C], [S, P]]); diag(x); diag(x, 1); diag(x, -2); diag(S); diag(X[:, 1:], 1);
    diag(X[:, 1:], -1); trace(S); trace(C.T @ X); vec(upper_tri(X[:, 1:]), "F"); vec_to_upper_tri(x[:3]);
    vec_to_upper_tri(x[:3], True); partial_trace(S, (2, 2), 0); partial_trace(S, (2, 2), 1);
    partial_transpose(S, (2, 2), 1); diff(x); diff(x, 2); diff(X, 1, 1); cumsum(x); cumsum(X, 1); cumsum(X, None);
    kron(C[:2, :2], X); kron(X, C[:2, :2]); convolve(c[:2], x); conv(c, x[:2]); outer(c, x); vdot(C, X);
    scalar_product(c, x); abs(X - 1); entr(X); exp(x); huber(2 * x - 2); huber(X - 1, 0.3); inv_pos(x); kl_div(x, c);
    kl_div(x, X[0]); rel_entr(x, c); rel_entr(c, x); rel_entr(X, x[0]); log(X); log1p(x); logistic(X); maximum(x, c);
    maximum(X, x, 1); minimum(x, 1); minimum(X, x); neg(x - 1); pos(X - 1); power(x, 3); power(x - 1, 4); power(x, 1.5);
    power(x, 0.25); power(x, -2); power(x, 1); scalene(x - 1, 2, 3); sqrt(X); square(X - 1); xexp(abs(x - 1));
    cummax(x); cummax(X, 1); dotsort(x, c); dotsort(X, np.array([2, -1, 0.5, -3])); dotsort(x, -c[:2]);
    geo_mean(x, [1, 2, 0, 1]); harmonic_mean(x); inv_prod(x); mixed_norm(X - 1, 2, 1); mixed_norm(X - 1, 1, "inf");
    norm(x - 1); norm(x - 1, 1); norm(x - 1, "inf"); norm(x - 1, 3); norm(X - 1); norm(X - 1, 1); norm(X - 1, np.inf);
    norm(X - 1, "fro"); norm(X - 1, "nuc"); norm(X - 1, 2, axis=-1); norm2(x - 1); pnorm(x - 1, 1.5); pnorm(x, 0.5);
    pnorm(x, -2); sum_largest(x, 1.5); tv(x); tv(X); tv(X, 2 * X[::-1]); var(x); var(x, ddof=1); std(x, ddof=1);
    quad_over_lin(x, 2); lambda_max(S); lambda_min(S); lambda_sum_largest(S, 2); lambda_sum_smallest(S, 2); log_det(S);
    matrix_frac(x, S); matrix_frac(x, P); matrix_frac(X.T, S); normNuc(X); sigma_max(X); tr_inv(S); quad_form(x, P);
    quad_form(x, -P); quad_form(c, S); quad_form(x, psd_wrap(P))
"""

CALLS = [f"{start}{axis})" for start in _REDUCTIONS.split() for axis in _AXES if (start, axis) != _SCALAR_IN_CVXPY]
CALLS += [call.strip() for call in _OTHERS.split(";")]


def variables_of(library, **attributes):
    return {
        name: library.Variable(value.shape, name, **({"symmetric": True} if name == "S" else attributes))
        for name, value in POINT.items()
    }


@cache
def _names_in(library):
    return {name: getattr(library, name) for name in dir(library)}


def run(text, library, variables):
    return eval(text, {**_names_in(library), **DATA, **variables})


def model(call, place, library):
    """A strongly convex problem with the call in the objective, inside another atom, or in a constraint."""
    variables = variables_of(library)
    atom = run(call, library, variables)
    convex = atom if atom.is_convex() else -atom
    for name, variable in variables.items():
        variable.value = POINT[name]
    level = np.reshape(convex.value, convex.shape)
    weights = np.linspace(0.5, 1, level.size).reshape(level.shape)
    cost = sum(library.sum_squares(variables[name] - 1.2 * np.flip(value)) for name, value in POINT.items())
    if place == "constraint":
        return library.Problem(library.Minimize(cost), [convex <= level + 0.02])
    term = convex if place == "objective" else library.logistic(convex - level)
    return library.Problem(library.Minimize(cost + 0.3 * library.sum(library.multiply(weights, term))))


def run_at_point(text, library):
    """Evaluate `text` on new variables that have the values in `POINT`."""
    variables = variables_of(library)
    for name, variable in variables.items():
        variable.value = POINT[name]
    return run(text, library, variables)
