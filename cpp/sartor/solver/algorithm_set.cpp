#include "sartor/solver/algorithm_selector.h"
#include "sartor/solver/row_backend.h"

namespace sartor {
namespace {

// Stands for a named size other than the row count. It is the least that does not broadcast.
constexpr Index kGenericSize = 2;

void add_algorithms(const Plan& more, Plan& plan) {
#define SARTOR_ADD(name) \
  if (more.name) plan.name = more.name;
  SARTOR_ENGINES(SARTOR_ADD)
#undef SARTOR_ADD
}

// The algorithms of a solve in tiles over the rows of one input. None if no data would lead to one.
Plan list_tile_algorithms(const Description& description, Index main_index) {
  const std::vector<Index>& main_shape = description.inputs[main_index].shape;
  if (main_shape.size() != 2 || (main_shape[0] >= 0 && main_shape[0] < kMinTiledRowCount)) return {};
  ShapeList shapes;
  for (const InputSpec& input : description.inputs) {
    for (Index& size : shapes.emplace_back(input.shape)) {
      if (size < 0) size = size == main_shape[0] ? kMinTiledRowCount : kGenericSize;
    }
  }
  try {
    const RowPartition partition = partition_rows(description, shapes, main_index);
    if (partition.variable_count > kMaxTiledVariableCount) return {};
    return filter_subproblem_algorithms(list_all_algorithms(), partition.rest.description);
  } catch (const AxisMismatchError&) {
    // A named size must equal another size, so the partition is known only with the data.
    return filter_subproblem_algorithms(list_all_algorithms(), {});
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace

Plan list_all_algorithms() {
#define SARTOR_ENTRY(name) .name = make_##name,
  return {SARTOR_ENGINES(SARTOR_ENTRY)};
#undef SARTOR_ENTRY
}

Plan generate(const Description& description) { return filter_algorithms(list_all_algorithms(), description); }

Plan list_export_algorithms(const Description& description) {
  Plan plan = generate(description);
  plan.far_newton = nullptr;
  plan.block_solver = nullptr;
  for (Index k = 0; k < length(description.inputs) && !plan.local_search; ++k)
    add_algorithms(list_tile_algorithms(description, k), plan);
  plan.compressed_path = nullptr;
  return plan;
}

}  // namespace sartor
