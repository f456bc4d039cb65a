// The axes of each instruction of a description. Axes that an operation pairs up are joined, so those that run over the
// rows of the data end in one class, whatever their sizes happen to be.
#pragma once

#include <array>

#include "sartor/generate/inputs.h"
#include "sartor/problem/loss_oracle.h"

namespace sartor {

using ShapeList = std::vector<std::vector<Index>>;

// An operation pairs up two axes of different sizes.
struct AxisMismatchError : RowPartitionError {
  using RowPartitionError::RowPartitionError;
};

// Whether the operation's last two arguments are the shape of its value.
bool has_shape_arguments(Operation operation);
// Whether the operation's value is known from the shapes of the inputs alone.
bool is_number(Operation operation);

class AxisAnalysis {
 public:
  using AxisPair = std::array<int, 2>;
  // An axis whose entries an operation takes together.
  struct CoupledAxis {
    int axis;
    std::string operation_name;
  };

  AxisAnalysis(const Description& description, const ShapeList& shapes);

  Index get_size(int axis) const { return sizes_[axis]; }
  bool is_same_class(int axis, int other) const { return find_root(axis) == find_root(other); }

  const AxisPair& get_input_axes(Index input_index) const { return input_axes_[input_index]; }
  const AxisPair& get_axes(int instruction) const { return axes_[instruction]; }
  const Indices& get_summed_axes(int instruction) const { return summed_axes_[instruction]; }
  // The value of an instruction that can be a size.
  double get_number(int instruction) const { return numbers_[instruction]; }
  const std::vector<CoupledAxis>& get_coupled_axes() const { return coupled_axes_; }

 private:
  int add_axis(double size);
  int find_root(int axis) const;
  int join_axes(const Indices& axes);
  void mark_coupled(const std::string& operation_name, const Indices& axes);

  double compute_number(const Instruction& step, const SymbolSizes& symbols) const;
  Indices list_operand_axes(const Instruction& step, int dimension) const;
  AxisPair compute_axes(const Instruction& step);
  AxisPair compute_call_axes(const Call& call, AxisPair argument);
  AxisPair compute_resized_axes(const Instruction& step);
  AxisPair compute_sliced_axes(const Instruction& step);
  AxisPair compute_coupled_axes(const Instruction& step);
  void join_term_axes(const TermSpec& term);

  std::vector<Index> sizes_;
  mutable Indices parents_;  // a union-find forest
  std::vector<AxisPair> input_axes_, axes_;
  std::vector<Indices> summed_axes_;
  std::vector<double> numbers_;
  std::vector<CoupledAxis> coupled_axes_;
};

}  // namespace sartor
