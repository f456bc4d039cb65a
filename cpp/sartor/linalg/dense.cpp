#include "sartor/linalg/dense.h"

#include "sartor/linalg/runtime.h"
#include "sartor/linalg/thin.h"

namespace sartor {
namespace {

constexpr double kTileWork = 2e7;  // nanoseconds between checkpoints

// Calls job(begin, count) on tiles that are small enough to stop between.
template <class Job>
void in_tiles(Index count, double nanoseconds, Job job, bool threaded = true) {
  const Index tile = std::max<Index>(48, static_cast<Index>(count * std::min(1.0, kTileWork / (nanoseconds + 1))));
  parallel_ranges(count, threaded ? nanoseconds : 0, [&](Index first, Index share) {
    for (Index begin = first; begin < first + share; begin += tile) {
      if (nanoseconds > kTileWork) checkpoint();
      job(begin, std::min(tile, first + share - begin));
    }
  });
}

template <class Left, class Right>
void add_tiled(DenseSpan out, double factor, const Left& left, const Right& right) {
  const double work = kProductCost * out.size() * left.cols();
  if (out.rows() >= out.cols()) {
    in_tiles(out.rows(), work, [&](Index begin, Index count) {
      out.middleRows(begin, count).noalias() += factor * left.middleRows(begin, count) * right;
    });
  } else {
    in_tiles(out.cols(), work, [&](Index begin, Index count) {
      out.middleCols(begin, count).noalias() += factor * left * right.middleCols(begin, count);
    });
  }
}

void add_thin(DenseSpan out, double factor, DenseView large, bool transpose, DenseView thin) {
  const double work = large.size() * (0.1 + kProductCost * thin.cols());
  if (transpose || out.rows() >= large.cols()) {
    return in_tiles(out.rows(), work, [&](Index begin, Index count) {
      transpose
          ? add_thin_transposed_product(out.middleRows(begin, count), factor, large.middleCols(begin, count), thin)
          : add_thin_product(out.middleRows(begin, count), factor, large.middleRows(begin, count), thin);
    });
  }
  parallel_sum(large.cols(), work, out, [&](Index first, Index share, DenseSpan sum) {
    in_tiles(
        share, work * share / large.cols(),
        [&](Index begin, Index count) {
          add_thin_product(sum, factor, large.middleCols(first + begin, count), thin.middleRows(first + begin, count));
        },
        false);
  });
}

// Factors a few columns whose pivots share one sign, given that the columns to their left are accounted for.
int factor_columns(DenseSpan panel, double sign, View diagonal) {
  int replaced = 0;
  for (Index j = 0; j < panel.cols(); ++j) {
    auto column = panel.col(j).tail(panel.rows() - j);
    if (j > 0) column.noalias() -= sign * panel.block(j, 0, column.size(), j) * panel.row(j).head(j).transpose();
    double pivot = sign * column[0];
    if (!(pivot > 2e-15 * diagonal[j])) {
      pivot = std::max(std::abs(pivot), diagonal[j] > 0 ? 1e-10 * diagonal[j] : 1.0);
      ++replaced;
    }
    column *= sign / std::sqrt(pivot);
    column[0] = std::sqrt(pivot);
  }
  return replaced;
}

// The same for any number of columns, by halves, so that most of the work is in matrix products.
int factor_panel(DenseSpan panel, double sign, View diagonal) {
  if (panel.cols() <= 16) return factor_columns(panel, sign, diagonal);
  const Index left = (panel.cols() / 2 + 7) / 8 * 8, right = panel.cols() - left, below = panel.rows() - left;
  const int replaced = factor_panel(panel.leftCols(left), sign, diagonal);
  add_product(panel.bottomRightCorner(below, right), -sign, panel.bottomLeftCorner(below, left), false,
              panel.block(left, 0, right, left), true);
  return replaced + factor_panel(panel.bottomRightCorner(below, right), sign, diagonal.segment(left, right));
}

}  // namespace

void add_product(DenseSpan out, double factor, DenseView left, bool transpose_left, DenseView right,
                 bool transpose_right) {
  if (out.cols() <= kThin && left.rows() >= (transpose_left ? 32 : 8)) {
    return transpose_right ? add_thin(out, factor, left, transpose_left, Dense(right.transpose()))
                           : add_thin(out, factor, left, transpose_left, right);
  }
  if (transpose_left && transpose_right) return add_tiled(out, factor, left.transpose(), right.transpose());
  if (transpose_left) return add_tiled(out, factor, left.transpose(), right);
  if (transpose_right) return add_tiled(out, factor, left, right.transpose());
  add_tiled(out, factor, left, right);
}

Dense product(DenseView left, bool transpose_left, DenseView right, bool transpose_right) {
  Dense out = Dense::Zero(transpose_left ? left.cols() : left.rows(), transpose_right ? right.rows() : right.cols());
  add_product(out, 1, left, transpose_left, right, transpose_right);
  return out;
}

void symmetrise(DenseSpan matrix, Index first) {
  constexpr Index kTile = 16;
  for (Index top = first; top < matrix.rows(); top += kTile) {
    const Index bottom = std::min(top + kTile, matrix.rows());
    for (Index j = 0; j < bottom; ++j) {
      for (Index i = std::max(top, j + 1); i < bottom; ++i) matrix(j, i) = matrix(i, j);
    }
  }
}

int factor_signed(DenseSpan matrix, Index negatives) {
  const Index order = matrix.rows(), width = order < 600 ? 48 : 96;
  Vector diagonal = matrix.diagonal().cwiseAbs();
  int replaced = 0;
  for (Index first = 0; first < order;) {
    if (first == negatives && first > 0) diagonal = matrix.diagonal().cwiseAbs();
    const Index count = std::min(width, (first < negatives ? negatives : order) - first), rest = order - first - count;
    const double sign = first < negatives ? -1 : 1;
    replaced += factor_panel(matrix.block(first, first, count + rest, count), sign, diagonal.segment(first, count));
    add_outer(matrix.bottomRightCorner(rest, rest), -sign, matrix.block(first + count, first, rest, count), false);
    first += count;
    if (order > 500) checkpoint();
  }
  return replaced;
}

bool tolerates_rough(DenseView factor, View diagonal) {
  return (factor.diagonal().array().square() >= 2e-5 * diagonal.array().abs()).all();
}

void solve_signed(DenseView factor, Index negatives, Span rhs) {
  solve_lower(factor, rhs);
  rhs.head(negatives) *= -1;
  solve_upper(factor, rhs);
}

void solve_lower(DenseView factor, DenseSpan rhs) {
  if (rhs.size() == 0) return;
  if (rhs.cols() == 1) return factor.triangularView<Eigen::Lower>().solveInPlace(rhs.col(0));
  in_tiles(rhs.cols(), kProductCost * factor.size() * rhs.cols(), [&](Index begin, Index count) {
    factor.triangularView<Eigen::Lower>().solveInPlace(rhs.middleCols(begin, count));
  });
}

void solve_upper(DenseView factor, Span rhs) {
  if (rhs.size() > 0) factor.transpose().triangularView<Eigen::Upper>().solveInPlace(rhs);
}

}  // namespace sartor
