// A data matrix, whatever its storage.
#pragma once

#include <atomic>

#include "sartor/linalg/dense.h"
#include "sartor/linalg/sparse.h"

namespace sartor {

// What a product does to each entry first. The last two measure sizes and curvatures.
enum class Entries { plain, absolute, squared };

template <Entries kMode>
double entry(double value) {
  return kMode == Entries::plain ? value : kMode == Entries::absolute ? std::abs(value) : value * value;
}

// Some rows or columns of a matrix: where each comes from, where it goes, and its factor on the way.
struct Picks {
  std::span<const int> source, slot;
  std::span<const double> scale;
  bool consecutive = false;  // in both source and slot

  Index size() const { return length(source); }
  Picks part(Index first, Index count) const {
    return {source.subspan(first, count), slot.subspan(first, count), scale.subspan(first, count), consecutive};
  }
};

// A matrix S as stored: `lines` lines, each of `width` positions. It does not know whether they are rows or columns.
class Storage {
 public:
  Storage(Index lines, Index width) : lines(lines), width(width) {}
  virtual ~Storage() = default;

  virtual double entries() const { return static_cast<double>(lines) * width; }
  // The cost of one product, in nanoseconds.
  virtual double cost() const = 0;
  // out = S x, and out = S' x. The second skips the lines where x is zero, if it may.
  virtual void dot_lines(Entries mode, DenseView x, DenseSpan out) const = 0;
  virtual void add_lines(Entries mode, DenseView x, DenseSpan out, bool may_skip) const = 0;
  // Both in one pass, for stored entries: `out` gains chosen line k times (gains[k] * its product with x + shifts[k]),
  // and that product replaces the shift.
  virtual void dot_and_add(std::span<const int> /*chosen*/, View /*gains*/, View /*x*/, Span /*shifts*/,
                           Span /*out*/) const {
    throw std::logic_error("a lazy matrix has no stored lines");
  }
  // Adds the picked entries into out[line slot * line_stride + position slot * position_stride].
  virtual void add_picks(const Picks& picked_lines, const Picks& positions, double* out, Index line_stride,
                         Index position_stride) const = 0;

  // The stored entries, if they have that form. Arithmetic on singles is in double precision.
  virtual const double* dense() const { return nullptr; }
  virtual const float* singles() const { return nullptr; }
  virtual const SparseView* sparse() const { return nullptr; }

  const Index lines, width;
};

class Matrix {
 public:
  Matrix() = default;
  Matrix(std::shared_ptr<const Storage> storage, bool flipped) : storage_(std::move(storage)), flipped_(flipped) {}
  explicit Matrix(Dense owned);
  explicit Matrix(Sparse owned);
  // The user's arrays, which must outlive the matrix. `name` is for messages.
  template <class Entry>  // double or float
  static Matrix borrow(std::string name, const Entry* data, Index rows, Index columns, bool by_rows);
  static Matrix borrow(const std::string& name, SparseView lines, Index stored, bool by_rows);

  explicit operator bool() const { return storage_ != nullptr; }
  Index rows() const { return flipped_ ? storage_->width : storage_->lines; }
  Index columns() const { return flipped_ ? storage_->lines : storage_->width; }
  double entries() const { return storage_->entries(); }
  bool is_sparse() const { return storage_->sparse() != nullptr; }
  bool is_lazy() const { return !storage_->sparse() && !storage_->dense() && !storage_->singles() && entries() > 0; }
  bool by_rows() const { return !flipped_; }
  const Storage& storage() const { return *storage_; }

  Matrix transposed() const;
  // The same matrix, with rows at hand if it is sparse.
  Matrix with_rows() const;
  void multiply(DenseView x, DenseSpan out, Entries mode = Entries::plain) const;
  Dense to_dense() const;
  Sparse to_sparse() const;
  // Throws if borrowed data holds NaN or infinity. The first product finds that out at no cost, so call this only
  // before reading entries in another way.
  void check_finite() const;
  // For a reader that will itself notice NaN and infinity, and may vouch for the matrix once it has read all of it.
  Matrix on_trust() const { return {storage_, flipped_}; }
  void vouch() const {
    if (unchecked_) unchecked_->passed = true;
  }

 private:
  struct Unchecked {
    std::string name;
    bool by_rows = true;
    std::atomic<bool> passed{false};
  };
  bool checked() const { return !unchecked_ || unchecked_->passed; }

  std::shared_ptr<const Storage> storage_;
  std::shared_ptr<Unchecked> unchecked_;
  bool flipped_ = false;
};

Matrix product(SparseView left, const Matrix& right);
Matrix product(const Matrix& left, const Matrix& right);

[[noreturn]] void reject_entry(const std::string& name, double value, const std::string& place);

}  // namespace sartor
