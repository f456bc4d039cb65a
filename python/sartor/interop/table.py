"""The one table of what sartor and CVXPY have in common.

Both call a function by the same name with the same arguments, so a name is all that the way to CVXPY needs. The way
back needs the classes of CVXPY's nodes, and how to read the call's arguments from one.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Entry(NamedTuple):
    classes: str = ""  # separated by spaces; none where CVXPY builds the function from others
    arguments: Callable[[Any], Sequence[Any]] = lambda node: node.args


def _with(*fields: str) -> Callable[[Any], Sequence[Any]]:
    return lambda node: [*node.args, *(getattr(node, field) for field in fields)]


def _operands(node: Any) -> Sequence[Any]:
    """CVXPY blows a scalar operand up to the other's shape. Left a scalar, it folds into the term that it scales."""
    bare = [arg.args[0] if type(arg).__name__ == "Promote" else arg for arg in node.args]
    return bare if any(arg.shape == node.shape for arg in bare) else node.args


def _geo_mean(node: Any) -> Sequence[Any]:
    weights = node.get_data()[0] if hasattr(node, "axis") else node.w
    return [*node.args, weights, None, False, *_axes(node)]


def _axes(node: Any) -> tuple[Any, bool]:
    return getattr(node, "axis", None), getattr(node, "keepdims", False)


def _along(*fields: str) -> Callable[[Any], Sequence[Any]]:
    return lambda node: [*_with(*fields)(node), *_axes(node)]


def _same_names(names: str, entry: Entry | None = None) -> dict[str, Entry]:
    return {name: (entry or Entry())._replace(classes=name) for name in names.split()}


# An atom of sartor's that is not here goes to CVXPY as its definition.
TABLE: dict[str, Entry] = {
    "+": Entry("AddExpression", _operands),
    "negative": Entry("NegExpression"),
    "/": Entry("DivExpression", _operands),
    "identity": Entry("conj real nonneg_wrap nonpos_wrap nsd_wrap symmetric_wrap hermitian_wrap skew_symmetric_wrap"),
    "index": Entry("index special_index", lambda node: [*node.args, node.get_data()[-1]]),
    "multiply": Entry("multiply", _operands),
    "matmul": Entry("MulExpression"),
    "transpose": Entry("transpose", _with("axes")),
    "reshape": Entry("reshape", _with("shape", "order")),
    "broadcast_to": Entry("broadcast_to Promote", _with("shape")),
    "hstack": Entry("Hstack", lambda node: [node.args]),
    "vstack": Entry("Vstack", lambda node: [node.args]),
    "concatenate": Entry("Concatenate", lambda node: [node.args, node.axis]),
    "sum": Entry("Sum", _along()),
    "diag": Entry("diag_vec diag_mat", _with("k")),
    "trace": Entry("Trace trace"),
    "convolve": Entry("convolve conv"),
    "huber": Entry("HuberAtom huber", _with("M")),
    "power": Entry("Power PowerApprox power", _with("p")),
    "pnorm": Entry("Pnorm PnormApprox", _along("original_p")),
    "sum_largest": Entry("sum_largest", _along("k")),
    "geo_mean": Entry("GeoMean GeoMeanApprox geo_mean", _geo_mean),
    "quad_form": Entry("QuadForm"),
    "matrix_frac": Entry("MatrixFrac"),
    "lambda_sum_largest": Entry("lambda_sum_largest", _with("k")),
    **_same_names("abs entr exp kl_div log log1p logistic maximum minimum rel_entr xexp"),
    **_same_names("dotsort kron upper_tri lambda_max log_det normNuc psd_wrap sigma_max tr_inv"),
    **_same_names("log_sum_exp max min norm1 norm_inf quad_over_lin", Entry(arguments=_along())),
    **_same_names("cummax cumsum", Entry(arguments=_with("axis"))),
    **dict.fromkeys(["diff", "lambda_min", "mean", "neg", "outer", "pos", "ptp", "square", "sum_squares"], Entry()),
    **dict.fromkeys(["partial_trace", "partial_transpose", "tv", "vec_to_upper_tri"], Entry()),
    "<=": Entry("Inequality"),
    "==": Entry("Equality"),
    "SOC": Entry("SOC", _with("axis")),
    "PowCone3D": Entry("PowCone3D PowCone3DApprox", _with("alpha")),
    **_same_names("ExpCone NonNeg NonPos PSD Zero Maximize Minimize"),
    "Problem": Entry("Problem", lambda node: [node.objective, node.constraints]),
}

NAME_OF_CLASS = {kind: name for name, entry in TABLE.items() for kind in entry.classes.split()}
