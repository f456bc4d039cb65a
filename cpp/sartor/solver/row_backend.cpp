#include "sartor/solver/row_backend.h"

namespace sartor {
namespace {

using Location = ArraySource::Location;

// For a file, if the caller sets no budget. With the interpreter, the process then stays below a gigabyte.
constexpr double kDefaultMemoryBudget = 450e6;

// The largest input that passes the test, or kNone.
template <class Test>
Index find_largest_input(std::span<const DataInput> inputs, Test test) {
  Index largest_index = kNone;
  for (Index k = 0; k < length(inputs); ++k) {
    if (!test(inputs[k])) continue;
    if (largest_index == kNone || inputs[k].get_float64_bytes() > inputs[largest_index].get_float64_bytes())
      largest_index = k;
  }
  return largest_index;
}

bool is_tall_dense_matrix(const Array& array) {
  return array.shape.size() == 2 && !array.starts && !array.lazy && array.rows() >= kMinTiledRowCount &&
         array.columns() > 0;
}

}  // namespace

ShapeList list_shapes(std::span<const DataInput> inputs) {
  ShapeList shapes;
  for (const DataInput& input : inputs) shapes.push_back(input.array.shape);
  return shapes;
}

Index find_main_matrix(std::span<const DataInput> inputs) {
  return find_largest_input(inputs,
                            [](const DataInput& input) { return input.array.shape.size() == 2 && !input.array.lazy; });
}

std::optional<RowBackend> select_out_of_core_backend(std::span<const DataInput> inputs,
                                                     std::optional<double> memory_budget) {
  const Index remote_index =
      find_largest_input(inputs, [](const DataInput& input) { return input.get_location() == Location::kRemote; });
  const Index main_index = remote_index == kNone ? find_main_matrix(inputs) : remote_index;
  if (main_index == kNone || inputs[main_index].array.rows() <= 1) return std::nullopt;
  if (remote_index != kNone) return RowBackend{RowBackend::Kind::kRemote, main_index};

  const DataInput& main = inputs[main_index];
  const double budget = memory_budget.value_or(kDefaultMemoryBudget);
  if (main.get_float64_bytes() + kBytesPerRow * main.array.rows() <= budget) return std::nullopt;
  const bool is_narrow_file = main.get_location() == Location::kFile && main.array.columns() + 1 < kMaxGramColumns;
  if (!memory_budget && !is_narrow_file) return std::nullopt;
  return RowBackend{RowBackend::Kind::kStreamed, main_index, budget, !memory_budget};
}

std::optional<RowBackend> select_tile_backend(std::span<const Array> arrays) {
  if (std::ranges::none_of(arrays, is_tall_dense_matrix)) return std::nullopt;
  std::vector<DataInput> inputs;
  for (const Array& array : arrays) {
    if (array.lazy) return std::nullopt;
    inputs.push_back({array});
  }
  const Index main_index =
      find_largest_input(inputs, [](const DataInput& input) { return is_tall_dense_matrix(input.array); });
  if (!inputs[main_index].has_contiguous_ranges(0)) return std::nullopt;
  return RowBackend{RowBackend::Kind::kTiles, main_index, kInfinity, true};
}

void check_backend(const RowBackend& backend, const Description& description, const RowPartition& partition,
                   std::span<const DataInput> inputs) {
  if (backend.kind == RowBackend::Kind::kTiles && partition.variable_count > kMaxTiledVariableCount)
    reject_partition(text("tiles take at most ", kMaxTiledVariableCount, " variables"));
  for (Index k = 0; k < length(inputs); ++k) {
    const std::string& name = description.inputs[k].name;
    const int axis = partition.row_axes[k];
    if (inputs[k].get_location() != Location::kRemote) {
      if (axis != kNone && !inputs[k].has_ranges(axis))
        reject_partition(name + " is not stored by rows, as a dense or a CSR matrix is");
    } else if (axis == kNone && std::min(inputs[k].array.rows(), inputs[k].array.columns()) > 1) {
      reject_partition(name + " has other rows than the largest array: stack the two, or compute it first");
    }
  }
}

}  // namespace sartor
