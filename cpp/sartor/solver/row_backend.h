// Decides from the sizes and the storage of the data whether a solve reads it in blocks of rows, and where they are.
#pragma once

#include "sartor/reductions/row_partition.h"
#include "sartor/solver/data_input.h"

namespace sartor {

// The bytes that a solve in memory takes for each row at its peak, beside the data.
inline constexpr double kBytesPerRow = 300;
// Tiles pay once the data is well beyond the cache, while a step's Gram matrix costs no more than a few passes.
inline constexpr Index kMinTiledRowCount = 400'000;
inline constexpr Index kMaxTiledVariableCount = 130;

struct RowBackend {
  enum class Kind { kTiles, kStreamed, kRemote };

  Kind kind;
  Index main_index;  // the input whose rows are partitioned
  double memory_budget = kInfinity;
  // Whether the data is read in place if the model cannot be partitioned.
  bool is_optional = false;
};

ShapeList list_shapes(std::span<const DataInput> inputs);
// The largest matrix that has stored entries, or kNone.
Index find_main_matrix(std::span<const DataInput> inputs);

// Remote blocks if any input is remote, and streamed ones if a solve in memory would exceed the budget.
std::optional<RowBackend> select_out_of_core_backend(std::span<const DataInput> inputs,
                                                     std::optional<double> memory_budget);
// A tile stays in the cache for all the products of a step, where the other algorithms read the data for each.
std::optional<RowBackend> select_tile_backend(std::span<const Array> arrays);

// Throws RowPartitionError if the backend cannot serve the partition of these inputs.
void check_backend(const RowBackend& backend, const Description& description, const RowPartition& partition,
                   std::span<const DataInput> inputs);

}  // namespace sartor
