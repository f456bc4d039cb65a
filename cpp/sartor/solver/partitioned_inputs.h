// The inputs of a row partition's subproblems: those of the whole description, and the totals.
#pragma once

#include <deque>

#include "sartor/reductions/row_partition.h"
#include "sartor/solver/solver.h"

namespace sartor {

class PartitionedInputs {
 public:
  // `sources` is as in DataOptions.
  PartitionedInputs(std::span<const Array> arrays, std::span<const std::shared_ptr<const ArraySource>> sources);

  // Those of the whole description.
  std::span<const DataInput> get_inputs() const { return inputs_; }
  void replace_input(Index input_index, const Array& value) { inputs_[input_index] = {value}; }

  const std::deque<Dense>& get_totals() const { return totals_; }
  // Sets the totals in order. `evaluate` may select the inputs of the subproblem that it is given.
  void compute_totals(const RowPartition& partition, const std::function<Dense(Index total_index)>& evaluate);

  std::vector<DataInput> select_inputs(const Subproblem& subproblem) const;
  std::vector<OwnedArray> load_inputs(const Subproblem& subproblem) const;

 private:
  std::vector<DataInput> inputs_;
  std::deque<Dense> totals_;
};

// Turns the multipliers of the partition's rest into those of the whole description.
void expand_multipliers(const RowPartition& partition, Solution& solution);

}  // namespace sartor
