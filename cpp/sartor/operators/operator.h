// A linear map as a sum of placed and scaled data matrices.
#pragma once

#include "sartor/operators/matrix.h"

namespace sartor {

// Where the rows, or the columns, of a block lie in its operator, and a factor for each. No place occurs twice.
class Placement {
 public:
  Placement() = default;
  Placement(Index first, Index size) : first_(first), size_(size) {}
  explicit Placement(Indices places, Vector scale = {});

  Index size() const { return size_; }
  Index operator[](Index k) const { return first_ + (list_.empty() ? k : list_[k]); }
  double scale(Index k) const { return scale_.size() ? scale_[k] : 1.0; }
  bool consecutive() const { return list_.empty(); }
  bool scaled() const { return scale_.size() > 0; }
  // The k with (*this)[k] == place, or -1.
  Index find(Index place) const;

  void shift(Index offset) { first_ += offset; }
  // Moves each place p to places[p].
  void renumber(const Indices& places);
  // `factors` has an entry for each place of the operator.
  void rescale(View factors);
  Placement part(Index first, Index count) const;
  Placement part(const Indices& kept) const;

  Vector read(View source, Entries mode) const;
  void add(View values, Span target, Entries mode) const;

 private:
  Index first_ = 0, size_ = 0;
  Indices list_;
  Vector scale_;
  mutable std::shared_ptr<const std::vector<std::pair<int, int>>> sorted_;  // of list_, made by the first find()
};

// A matrix applied to each of `copies` columns of a variable. The placements list one copy after another.
struct Block {
  Matrix matrix;
  Placement rows, columns;
  Index copies = 1;

  Block transposed() const { return {matrix.transposed(), columns, rows, copies}; }
  Block copy(Index k) const;
};

// left * block. The data stays borrowed where `left` only moves and scales its rows.
std::vector<Block> product(SparseView left, const Block& block);

struct Operator {
  Index rows = 0, columns = 0;
  std::vector<Block> blocks;

  bool empty() const { return blocks.empty(); }
  double entries() const;
  double cost() const;  // of one product, in nanoseconds

  Vector times(View x, Entries mode = Entries::plain) const;
  Vector transposed_times(View y, Entries mode = Entries::plain) const;
  Vector diagonal() const;

  Operator transposed() const;
  // The same map, with the rows of sparse data at hand.
  Operator with_rows() const;
  Operator on_trust() const;  // see Matrix
  // A map that agrees with this one on the given columns, and is cheaper where packing them pays.
  Operator on_columns(const Indices& kept) const;
};

}  // namespace sartor
