"""Declare a machine-learning optimisation problem, and get a certified solver cut to fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sartor.model.expression import DCPError, Expression

# isort: split
from sartor import constraints as constraints
from sartor.model.atoms import *
from sartor.model.constraints import (
    PSD,
    SOC,
    Constraint,
    ExpCone,
    Maximize,
    Minimize,
    NonNeg,
    NonPos,
    Objective,
    PowCone3D,
    Zero,
)
from sartor.model.leaves import Constant, Parameter, Variable
from sartor.solver.problem import Problem
from sartor.solver.result import (
    INFEASIBLE,
    ITERATION_LIMIT,
    LOCALLY_OPTIMAL,
    OPTIMAL,
    STALLED,
    TIME_LIMIT,
    UNATTAINED,
    UNBOUNDED,
    ConvergenceWarning,
    Result,
)
from sartor.solver.solver import Solver

# Written out, because type checkers read only a literal list.
__all__ = [
    "Constant", "Constraint", "ConvergenceWarning", "DCPError", "ExpCone", "Expression", "INFEASIBLE",
    "INFEASIBLE_INACCURATE", "ITERATION_LIMIT", "LOCALLY_OPTIMAL", "Maximize", "Minimize", "NonNeg", "NonPos",
    "OPTIMAL", "OPTIMAL_INACCURATE", "Objective", "PSD", "Parameter", "PowCone3D", "Problem", "Result", "SOC",
    "STALLED", "Solver", "TIME_LIMIT", "UNATTAINED", "UNBOUNDED", "UNBOUNDED_INACCURATE", "Variable", "Zero", "abs",
    "bmat", "broadcast_to", "cardinality", "compare", "concatenate", "conv", "convolve", "cos", "cummax", "cumsum",
    "cvar", "diag", "diff", "dotsort", "entr", "erf", "exp", "from_cvxpy", "function", "geo_mean", "harmonic_mean",
    "hstack", "huber", "inv_pos", "inv_prod", "kl_div", "kron", "lambda_max", "lambda_min", "lambda_sum_largest",
    "lambda_sum_smallest", "log", "log1p", "log_det", "log_normal_cdf", "log_sum_exp", "logistic", "matmul",
    "matrix_frac", "max", "maximum", "mcp", "mean", "min", "minimum", "mixed_norm", "multiply", "neg", "norm", "norm1",
    "norm2", "normNuc", "norm_inf", "outer", "partial_trace", "partial_transpose", "pnorm", "pos", "power", "psd_wrap",
    "ptp", "quad_form", "quad_over_lin", "register_cvxpy", "rel_entr", "reshape", "scad", "scalar_product", "scalene",
    "sigma_max", "sigmoid", "sin", "softmax", "sqrt", "square", "squeeze", "stack", "std", "sum", "sum_largest",
    "sum_smallest", "sum_squares", "swapaxes", "tanh", "to_cvxpy", "tr_inv", "trace", "transpose", "tv", "upper_tri",
    "var", "vdot", "vec", "vec_to_upper_tri", "vstack", "xexp",
]  # fmt: skip

__version__ = "0.1.0"

# So that programs written for CVXPY run: it never returns these statuses, and ignores these solvers.
OPTIMAL_INACCURATE, INFEASIBLE_INACCURATE, UNBOUNDED_INACCURATE = (
    f"{status}_inaccurate" for status in (OPTIMAL, INFEASIBLE, UNBOUNDED)
)
CLARABEL, CPLEX, CVXOPT, ECOS, GLPK, GUROBI = "CLARABEL", "CPLEX", "CVXOPT", "ECOS", "GLPK", "GUROBI"
HIGHS, MOSEK, OSQP, PIQP, SCIPY, SCS = "HIGHS", "MOSEK", "OSQP", "PIQP", "SCIPY", "SCS"

if TYPE_CHECKING:  # which must not see `__getattr__`, or it would accept any name
    from sartor import adapt as adapt
    from sartor import bounds as bounds
    from sartor import estimators as estimators
    from sartor import interop as interop
    from sartor import kernels as kernels
    from sartor import plot as plot
    from sartor import stats as stats
    from sartor.interop import compare, from_cvxpy, register_cvxpy, to_cvxpy
else:

    def __getattr__(name: str) -> Any:
        """Loads on first use what needs SymPy, scikit-learn, CVXPY or Matplotlib."""
        if name in ("adapt", "bounds", "estimators", "interop", "kernels", "plot", "stats"):
            return import_module(f"sartor.{name}")
        if name in ("compare", "from_cvxpy", "register_cvxpy", "to_cvxpy"):
            return getattr(import_module("sartor.interop"), name)
        raise AttributeError(f"module 'sartor' has no attribute {name!r}")
