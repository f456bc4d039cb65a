#include "sartor/operators/matrix.h"

#include "sartor/linalg/runtime.h"
#include "sartor/operators/storage.h"

namespace sartor {
namespace {

std::string place_text(Index line, Index position, bool by_rows) {
  return by_rows ? text("row ", line, ", column ", position) : text("row ", position, ", column ", line);
}

void check_starts(const std::string& name, SparseView lines, Index stored) {
  const std::int64_t* last = lines.start + lines.rows;
  if (lines.start[0] != 0 || *last > stored || !std::is_sorted(lines.start, last + 1)) {
    throw InputError(text(name, " is a corrupt sparse matrix: its indptr must rise from 0 to at most ", stored));
  }
}

// Checks the entries of some lines, and tells whether any of them names a position twice.
bool check_lines(const std::string& name, SparseView lines, bool by_rows, Index first, Index count) {
  const Index begin = lines.start[first], size = lines.start[first + count] - begin;
  if (size == 0) return false;
  const Eigen::Map<const Eigen::VectorXi> index(lines.index + begin, size);
  if (const int low = index.minCoeff(), high = index.maxCoeff(); low < 0 || high >= lines.columns) {
    throw InputError(text(name, " is a corrupt sparse matrix: index ", low < 0 ? low : high, " is outside 0 to ",
                          lines.columns - 1));
  }
  if (!finite(Eigen::Map<const Vector>(lines.value + begin, size))) {
    const auto bad = [](double value) { return !std::isfinite(value); };
    const Index k = std::find_if(lines.value + begin, lines.value + begin + size, bad) - lines.value;
    const Index line = std::upper_bound(lines.start, lines.start + lines.rows, k) - lines.start - 1;
    reject_entry(name, lines.value[k], place_text(line, lines.index[k], by_rows));
  }
  // Sorted lines fall back only where a new one starts, which can be counted without a branch.
  Index falls = 0;
  for (Index k = 1; k < size; ++k) falls += index[k] <= index[k - 1];
  for (Index line = first; line < first + count; ++line) {
    const Index k = lines.start[line];
    if (k > begin && lines.count(line) > 0) falls -= lines.index[k] <= lines.index[k - 1];
  }
  if (falls == 0) return false;
  Indices last_line(lines.columns, -1);
  bool repeats = false;
  for (int line = static_cast<int>(first); line < first + count; ++line) {
    for (Index k = lines.start[line], end = lines.start[line + 1]; k < end; ++k) {
      repeats |= std::exchange(last_line[lines.index[k]], line) == line;
    }
  }
  return repeats;
}

}  // namespace

void reject_entry(const std::string& name, double value, const std::string& place) {
  throw InputError(
      text(name, " contains ", std::isnan(value) ? "NaN" : "infinity", place.empty() ? "" : " at ", place));
}

Matrix::Matrix(Dense owned) : flipped_(true) {
  const auto owner = std::make_shared<const Dense>(std::move(owned));
  storage_ = dense_storage(owner->data(), owner->cols(), owner->rows(), owner);
  // A single column is a single line, whichever way one looks at it, and one long line is the faster to read.
  if (owner->rows() == 1) storage_ = dense_storage(owner->data(), 1, owner->cols(), owner), flipped_ = false;
}

Matrix::Matrix(Sparse owned) {
  const auto owner = std::make_shared<const Sparse>(std::move(owned));
  storage_ = sparse_storage(*owner, owner);
}

template <class Entry>
Matrix Matrix::borrow(std::string name, const Entry* data, Index rows, Index columns, bool by_rows) {
  if (rows == 1 || columns == 1) by_rows = rows == 1;
  Matrix matrix(dense_storage(data, by_rows ? rows : columns, by_rows ? columns : rows, nullptr), !by_rows);
  matrix.unchecked_ = std::make_shared<Unchecked>();
  matrix.unchecked_->name = std::move(name), matrix.unchecked_->by_rows = by_rows;
  return matrix;
}
template Matrix Matrix::borrow(std::string, const double*, Index, Index, bool);
template Matrix Matrix::borrow(std::string, const float*, Index, Index, bool);

Matrix Matrix::borrow(const std::string& name, SparseView lines, Index stored, bool by_rows) {
  check_starts(name, lines, stored);
  std::atomic<bool> repeats = false;
  parallel_ranges(lines.rows, 0.5 * lines.entries(), [&](Index first, Index count) {
    if (check_lines(name, lines, by_rows, first, count)) repeats = true;
  });
  if (!repeats) return Matrix(sparse_storage(lines, nullptr), !by_rows);
  const Matrix merged(sum(std::span(&lines, 1)));
  return by_rows ? merged : merged.transposed();
}

Matrix Matrix::transposed() const {
  Matrix other = *this;
  other.flipped_ = !flipped_;
  return other;
}

Matrix Matrix::with_rows() const { return is_sparse() && flipped_ ? Matrix(to_sparse()) : *this; }

void Matrix::multiply(DenseView x, DenseSpan out, Entries mode) const {
  if (storage_->cost() > 1e6) checkpoint();
  if (!flipped_ && checked() && (x.array() == 0).all()) return void(out.setZero());
  flipped_ ? storage_->add_lines(mode, x, out, checked()) : storage_->dot_lines(mode, x, out);
  if (checked() || out.size() == 0) return;
  finite(out.col(0)) ? vouch() : check_finite();
}

void Matrix::check_finite() const {
  if (checked()) return;
  const Index width = storage_->width, size = storage_->lines * width;
  const auto check = [&]<class Entry>(const Entry* data) {
    const Eigen::Map<const Eigen::ArrayX<Entry>> all(data, size);
    std::atomic<bool> clean = true;
    parallel_ranges(size, storage_->cost(), [&](Index first, Index count) {
      if ((all.segment(first, count) * 0).sum() != 0) clean = false;
    });
    for (Index k = 0; !clean && k < size; ++k) {
      if (std::isfinite(all[k])) continue;
      reject_entry(unchecked_->name, all[k], place_text(k / width, k % width, unchecked_->by_rows));
    }
  };
  storage_->singles() ? check(storage_->singles()) : check(storage_->dense());
  vouch();
}

Dense Matrix::to_dense() const {
  check_finite();
  Dense result = allocate(rows(), columns());
  result.setZero();
  if (result.size() == 0) return result;
  const Indices all = sequence(std::max(rows(), columns()));
  const std::vector<double> ones(all.size(), 1.0);
  const Picks picks{all, all, ones, true};
  parallel_ranges(storage_->lines, 4 * storage_->cost(), [&](Index first, Index count) {
    storage_->add_picks(picks.part(first, count), picks.part(0, storage_->width), result.data(), flipped_ ? rows() : 1,
                        flipped_ ? 1 : rows());
  });
  return result;
}

Sparse Matrix::to_sparse() const {
  Sparse result(columns());
  if (const SparseView* lines = storage_->sparse()) {
    if (flipped_) return sartor::transposed(*lines);
    result.append(*lines);
    return result;
  }
  const Dense by_row = transposed().to_dense();
  for (Index i = 0; i < rows(); ++i) {
    for (Index j = 0; j < columns(); ++j) {
      if (by_row(j, i) != 0) result.push(j, by_row(j, i));
    }
    result.end_row();
  }
  return result;
}

Matrix product(SparseView left, const Matrix& right) {
  if (right.is_sparse()) return Matrix(product(left, *right.with_rows().storage().sparse()));
  const Index width = right.columns();
  Dense by_row = allocate(width, left.rows);
  by_row.setZero();
  if (left.rows <= 8 && 4 * left.entries() > right.rows()) {
    Dense factors = Dense::Zero(right.rows(), left.rows);
    for (Index i = 0; i < left.rows; ++i) left.add_to(i, 1, factors.col(i).data());
    right.transposed().multiply(factors, by_row);
  } else if (by_row.size() > 0) {
    right.check_finite();
    const Indices all = sequence(width);
    const std::vector<double> ones(width, 1.0);
    const Picks columns{all, all, ones, true};
    parallel_ranges(left.rows, 0.3 * left.entries() * width, [&](Index first, Index count) {
      const Index begin = left.start[first], size = left.start[first + count] - begin;
      if (size == 0) return;
      Indices slot;
      for (Index i = first; i < first + count; ++i) slot.insert(slot.end(), left.count(i), static_cast<int>(i));
      const Picks rows{std::span(left.index + begin, size), slot, std::span(left.value + begin, size)};
      right.by_rows() ? right.storage().add_picks(rows, columns, by_row.data(), width, 1)
                      : right.storage().add_picks(columns, rows, by_row.data(), 1, width);
    });
  }
  return Matrix(std::move(by_row)).transposed();
}

Matrix product(const Matrix& left, const Matrix& right) {
  if (left.columns() != right.rows()) {
    throw InputError(
        text("cannot multiply a matrix of ", left.columns(), " columns by one of ", right.rows(), " rows"));
  }
  if (left.is_sparse()) return product(*left.with_rows().storage().sparse(), right);
  if (right.is_sparse()) return product(right.transposed(), left.transposed()).transposed();
  Dense result = allocate(left.rows(), right.columns());
  left.multiply(right.to_dense(), result);
  return Matrix(std::move(result));
}

}  // namespace sartor
