#include "sartor/solver/partitioned_inputs.h"

namespace sartor {

PartitionedInputs::PartitionedInputs(std::span<const Array> arrays,
                                     std::span<const std::shared_ptr<const ArraySource>> sources) {
  for (Index k = 0; k < length(arrays); ++k) inputs_.push_back({arrays[k], sources.empty() ? nullptr : sources[k]});
}

void PartitionedInputs::compute_totals(const RowPartition& partition, const std::function<Dense(Index)>& evaluate) {
  totals_.clear();
  for (Index k = 0; k < length(partition.totals); ++k) totals_.push_back(evaluate(k));
}

std::vector<DataInput> PartitionedInputs::select_inputs(const Subproblem& subproblem) const {
  std::vector<DataInput> selected;
  for (const int k : subproblem.input_indices)
    selected.push_back(k < length(inputs_) ? inputs_[k] : DataInput{borrow_matrix(totals_[k - length(inputs_)])});
  return selected;
}

std::vector<OwnedArray> PartitionedInputs::load_inputs(const Subproblem& subproblem) const {
  std::vector<OwnedArray> arrays;
  for (const DataInput& input : select_inputs(subproblem)) arrays.push_back(input.load_all());
  return arrays;
}

void expand_multipliers(const RowPartition& partition, Solution& solution) {
  if (solution.multipliers.empty()) return;
  const Indices& rest_terms = partition.rest.term_indices;
  std::vector<Dense> all(rest_terms.size() + partition.losses.term_indices.size());
  for (Index k = 0; k < length(rest_terms); ++k) all[rest_terms[k]] = std::move(solution.multipliers[k]);
  solution.multipliers = std::move(all);
}

}  // namespace sartor
