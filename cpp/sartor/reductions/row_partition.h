// Splits a description into two over the same variables: what is summed over the rows of the data, and the rest.
#pragma once

#include "sartor/reductions/axis_analysis.h"

namespace sartor {

// A part of a description. One that has rows takes a block of any number of them.
struct Subproblem {
  Description description;
  // For each of its inputs, the index among the whole description's. The totals follow those inputs.
  Indices input_indices;
  // For each of its inputs, the axis that runs over the rows, or kNone.
  Indices row_axes;
  // For each of its terms, the index among the whole description's.
  Indices term_indices;
  double arguments_per_row = 0;
  std::array<Index, 2> value_shape = {};  // of its objective, on all rows

  // The index among its inputs of one of the whole description's, or kNone.
  int find_input(Index input_index) const;
};

struct RowPartition {
  Subproblem rest;
  Subproblem losses;
  // Sums of data over the rows, which are evaluated in this order before the solve.
  std::vector<Subproblem> totals;
  // For each input of the whole description, the axis that runs over the rows, or kNone.
  Indices row_axes;
  Index row_count = 0;
  Index variable_count = 0;

  bool is_input_of_totals(Index input_index) const;
};

[[noreturn]] void reject_partition(const std::string& reason);

// The rows are those of the input `main_index`. Throws RowPartitionError unless the model is a sum of losses over them
// plus terms in the coefficients.
RowPartition partition_rows(const Description& description, const ShapeList& shapes, Index main_index);

// For a description of a value that has an entry for each row of the input `main_index`.
Subproblem extract_row_value(const Description& description, const ShapeList& shapes, Index main_index);

}  // namespace sartor
