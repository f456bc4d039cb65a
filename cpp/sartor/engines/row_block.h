// One block of a model's far rows, which answers requests with its share of each sum.
#pragma once

#include "sartor/problem/loss_oracle.h"

namespace sartor {

// The multipliers after a state's updates. Without them, a block takes a pass over its data for each update.
struct Replayed {
  Dense centres;
  Vector strengths, multipliers;
};

class RowBlock {
 public:
  // The model has the block's losses and linear costs, and nothing else. It and `replayed` must outlive the block.
  RowBlock(const StandardForm& model, Index first_row, Replayed& replayed);

  // A Gram matrix is not in the reply: it is added to the lower triangle of `gram`.
  Sums answer(const Request& request, DenseSpan gram);
  // An estimate of what it and its model hold, beside the borrowed data.
  double bytes() const;
  Index rows() const { return a_.rows; }

 private:
  struct Arguments {
    Vector x, z;
  };
  struct Bend {
    Vector slope, curvature;
    Coupling coupling;
  };

  Sums survey() const;
  Vector row_sizes(const Vector& by_term) const;
  Vector row_stiffness(const Vector& sizes) const;

  void move_to(const Vector& x, double share = 1);
  void catch_up(const RowState& state);
  Bend bend_at(const Vector& z, double strength) const;
  Bend settle(const RowState& state, double share = 1);
  Bend room_at(Bend bend) const;

  Vector counted(const Vector& y, bool afresh);
  double dual(const Vector& y) const;
  Vector gradient_terms(const Vector& y, const Indices& columns) const;
  Bend weights_for(const Request& request);
  void add_weighted_gram(Bend bend, const GramRequest& wanted, DenseSpan gram) const;
  Sums derivatives(const Request& request, DenseSpan gram);
  Sums slopes(const Request& request);

  const StandardForm& model_;
  const Operator a_;
  const Index first_row_;
  Replayed& replayed_;
  const bool cornered_;
  Vector softness_;  // the envelopes' steps at a strength of 1, if there are corners
  Arguments here_, there_;
  Vector counted_, aty_;  // aty_ is A' counted_, if there are corners
  double travelled_ = 0;
};

}  // namespace sartor
