"""The constraint classes, under the names that they have in `cvxpy.constraints`."""

from types import SimpleNamespace

from sartor.model.constraints import (
    PSD,
    SOC,
    Cone,
    Constraint,
    Equality,
    ExpCone,
    Inequality,
    NonNeg,
    NonPos,
    PowCone3D,
    Zero,
)

__all__ = [
    "PSD",
    "SOC",
    "Cone",
    "Constraint",
    "Equality",
    "ExpCone",
    "Inequality",
    "NonNeg",
    "NonPos",
    "PowCone3D",
    "Zero",
]

# CVXPY's manual names each class by its submodule, as in `constraints.second_order.SOC`.
cones = SimpleNamespace(Cone=Cone)
constraint = SimpleNamespace(Constraint=Constraint)
exponential = SimpleNamespace(ExpCone=ExpCone)
nonpos = SimpleNamespace(Inequality=Inequality, NonNeg=NonNeg, NonPos=NonPos)
power = SimpleNamespace(PowCone3D=PowCone3D)
psd = SimpleNamespace(PSD=PSD)
second_order = SimpleNamespace(SOC=SOC)
zero = SimpleNamespace(Equality=Equality, Zero=Zero)
