"""The grid's cells: a covering design, in which each family meets most settings of each factor."""

from typing import NamedTuple


class Cell(NamedTuple):
    family: str
    size: str  # rows x columns, with k for thousands and M for millions
    storage: str  # dense in C or F order, f32 for float32 in C order, or sparse as csr or csc
    columns: str  # plain, correlated or unscaled; sparse data is text
    penalty: str  # strong or weak
    interface: str  # solve, compiled, estimator or program
    threads: str  # one or all

    @property
    def name(self) -> str:
        return "/".join(self)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(size.replace("k", "000").replace("M", "000000")) for size in self.size.split("x"))


_TABLE = """
lasso            100x20    C   correlated weak   solve     one
lasso            100x5k    F   plain      weak   compiled  one
lasso            500x10k   F   correlated strong solve     one
lasso            1kx5k     C   unscaled   weak   estimator all
lasso            1Mx10     C   correlated weak   solve     all
lasso            50kx200   f32 plain      strong estimator one
lasso            20kx30k   csc text       weak   solve     one
lasso            50kx50k   csr text       strong compiled  all
elastic-net      100x20    F   unscaled   strong compiled  one
elastic-net      20kx200   F   correlated weak   solve     one
elastic-net      500x10k   f32 correlated weak   compiled  all
elastic-net      100kx50   C   unscaled   strong estimator one
elastic-net      2kx20k    csc text       weak   estimator one
ridge            100x20    C   plain      strong estimator one
ridge            1Mx10     F   unscaled   weak   estimator all
ridge            5kx500    C   correlated weak   solve     one
ridge            500x10k   C   correlated weak   compiled  all
ridge            100kx100  f32 plain      strong solve     one
ridge            20kx30k   csr text       strong estimator one
l1-logistic      100x20    C   plain      weak   estimator one
l1-logistic      500x10k   F   correlated strong solve     one
l1-logistic      300x5k    C   unscaled   weak   compiled  one
l1-logistic      300kx20   F   plain      strong compiled  all
l1-logistic      20kx200   f32 correlated weak   estimator all
l1-logistic      20kx30k   csc text       weak   solve     one
l1-logistic      10kx5k    csr text       strong program   one
l1-logistic      10kx100   C   correlated weak   program   all
l2-logistic      100x20    F   correlated weak   solve     one
l2-logistic      10kx200   C   correlated weak   solve     one
l2-logistic      1Mx10     C   plain      strong estimator all
l2-logistic      50kx100   F   unscaled   weak   compiled  all
l2-logistic      50kx200   f32 plain      strong compiled  one
l2-logistic      500x5k    C   correlated strong estimator one
l2-logistic      10kx30k   csr text       weak   solve     one
l2-logistic      50kx50k   csr text       strong estimator all
hinge            100x20    C   correlated strong compiled  one
hinge            20kx200   C   correlated strong solve     one
hinge            10kx50    F   unscaled   weak   estimator one
hinge            200kx20   f32 plain      strong solve     all
hinge            500x5k    C   plain      weak   compiled  all
hinge            20kx30k   csr text       strong solve     one
hinge            5kx20k    csc text       weak   estimator all
hinge            10kx5k    csr text       strong program   one
squared-hinge    100x20    C   unscaled   weak   estimator one
squared-hinge    100kx50   C   correlated weak   compiled  all
squared-hinge    500x5k    f32 correlated strong solve     one
squared-hinge    20kx30k   csr text       strong estimator one
l1-hinge         2kx50     C   correlated weak   solve     one
l1-hinge         1kx2k     csr text       strong compiled  all
l1-squared-hinge 1kx2k     F   correlated weak   estimator one
l1-squared-hinge 20kx30k   csc text       strong solve     all
softmax          100x20    C   plain      strong solve     one
softmax          10kx100   C   correlated weak   estimator all
softmax          30kx20    f32 unscaled   strong compiled  one
softmax          300x2k    F   plain      weak   solve     one
softmax          5kx10k    csr text       strong estimator one
nnls             100x20    C   correlated none   compiled  one
nnls             2kx500    F   correlated none   solve     one
nnls             100kx50   C   unscaled   none   estimator all
nnls             20kx2k    csc text       none   solve     one
group-lasso      100x20    F   plain      weak   solve     one
group-lasso      500x5k    F   correlated strong estimator one
group-lasso      20kx100   C   unscaled   weak   compiled  all
group-lasso      5kx10k    csc text       strong solve     one
quantile         100x20    C   plain      strong estimator one
quantile         5kx50     F   correlated weak   solve     one
l2-quantile      100kx20   C   plain      strong compiled  all
huber            100x20    C   correlated weak   compiled  one
huber            100kx50   F   unscaled   strong solve     all
l1-huber         500x5k    F   correlated strong solve     one
kernel-svm       100x20    C   plain      strong estimator one
kernel-svm       3kx20     C   correlated weak   solve     one
kernel-svm       2kx300    f32 plain      strong estimator all
kernel-svm       6kx10     F   plain      strong solve     all
kernel-svm       1kx5k     csr text       weak   estimator one
"""
CELLS = [Cell(*line.split()) for line in _TABLE.strip().splitlines()]
