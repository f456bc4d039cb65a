#include "sartor/solver/local_blocks.h"

#include <mutex>

#include "sartor/linalg/runtime.h"
#include "sartor/solver/row_backend.h"
#include "sartor/solver/tiled_block.h"

namespace sartor {
namespace {

// Larger blocks gain nothing, and balance the threads worse.
constexpr double kMaxBlockRowCount = 1 << 17;
constexpr double kMaxBlockBytes = 1 << 28;
constexpr Index kMinBlockRowCount = 16;  // below it, a block's own state outweighs that of its rows

// The fractions of the budget for the blocks that are being answered, and for replies that wait to be added.
// Blocks that stay bound take the remainder.
constexpr double kActiveFraction = 0.25;
constexpr double kReplyFraction = 0.05;
constexpr double kMaxReplyBytes = 1 << 24;  // more would only delay the sum until it is out of the cache
// A reply has the gradient, the magnitudes of its terms and the stiffness.
constexpr double kVectorsPerReply = 3;

class LocalBlocks {
 public:
  LocalBlocks(const RowPartition& partition, const Subproblem& subproblem, std::vector<DataInput> inputs,
              double memory_budget, int thread_count)
      : subproblem_(subproblem),
        variable_count_(partition.variable_count),
        row_count_(partition.row_count),
        memory_budget_(memory_budget),
        thread_count_(thread_count),
        inputs_(std::move(inputs)) {
    for (Index k = 0; k < length(inputs_); ++k) {
      if (subproblem.row_axes[k] == kNone) inputs_[k] = {shared_arrays_.emplace_back(inputs_[k].load_all()).array};
    }
    block_size_ = select_block_size(partition.row_count);
    for (Index begin = 0; begin < partition.row_count; begin += block_size_) {
      const Index end = std::min(begin + block_size_, partition.row_count);
      blocks_.emplace_back(subproblem, variable_count_, begin, [this, begin, end] { return load_rows(begin, end); });
    }
    held_bytes_.resize(blocks_.size());
  }

  Index get_block_count() const { return length(blocks_); }

  BlockReply exchange(const BlockRequest& request) {
    BlockReply total;
    const Index batch_size = select_batch_size(request);
    for (Index first = 0; first < length(blocks_); first += batch_size) {
      std::vector<BlockReply> replies(std::min(batch_size, length(blocks_) - first));
      parallel(static_cast<int>(replies.size()), [&](int k) { replies[k] = answer(first + k, request); });
      for (BlockReply& reply : replies) total.add(std::move(reply));
    }
    return total;
  }

 private:
  Index select_block_size(Index row_count) const {
    double data_bytes_per_row = 0;
    for (Index k = 0; k < length(inputs_); ++k) {
      if (subproblem_.row_axes[k] != kNone) data_bytes_per_row += inputs_[k].get_float64_bytes() / row_count;
    }
    const double bytes_per_row = kBytesPerRow * std::max(subproblem_.arguments_per_row, 1.0) + data_bytes_per_row;
    const double size = std::min({kMaxBlockRowCount, kMaxBlockBytes / data_bytes_per_row,
                                  kActiveFraction * memory_budget_ / thread_count_ / bytes_per_row,
                                  std::ceil(1.0 * row_count / thread_count_)});
    return std::max(static_cast<Index>(size), kMinBlockRowCount);
  }

  // How many blocks answer before their replies are added up. Each reply may hold a Gram matrix.
  Index select_batch_size(const BlockRequest& request) const {
    if (!request.oracle_request) return thread_count_;
    const double gram_order = length(request.oracle_request->gram.columns);
    const double reply_bytes = sizeof(double) * (square(gram_order) / 2 + kVectorsPerReply * (variable_count_ + 1));
    const double count = std::min(kReplyFraction * memory_budget_, kMaxReplyBytes) / reply_bytes;
    return std::max<Index>(static_cast<Index>(count), thread_count_);
  }

  std::vector<OwnedArray> load_rows(Index begin, Index end) const {
    std::vector<OwnedArray> arrays;
    for (Index k = 0; k < length(inputs_); ++k) {
      const int axis = subproblem_.row_axes[k];
      const std::string& name = subproblem_.description.inputs[k].name;
      arrays.push_back(axis == kNone ? inputs_[k].load_all() : inputs_[k].load_range(axis, begin, end, name));
    }
    return arrays;
  }

  BlockReply answer(Index block_index, const BlockRequest& request) {
    checkpoint();
    TiledBlock& block = blocks_[block_index];
    BlockReply reply = block.answer(request);
    // An active block may hold its centred columns beside its converted data.
    const double active_fraction = (request.substitution.entries.empty() ? 1 : 2) * kActiveFraction;
    const double limit = (1 - active_fraction - kReplyFraction) * memory_budget_;
    if (std::max(record_bytes(block_index), extrapolate_bytes(block_index)) > limit) {
      block.release();
      record_bytes(block_index);
    }
    return reply;
  }

  // The bytes of all blocks if all were like this one, and those up to it stayed bound. A released block rounds
  // differently, and this keeps the choice independent of the threads' timing unless the blocks are uneven.
  double extrapolate_bytes(Index block_index) const {
    const TiledBlock& block = blocks_[block_index];
    const Index end = std::min((block_index + 1) * block_size_, row_count_);
    return (end * block.estimate_bytes() + (row_count_ - end) * block.count_multiplier_bytes()) /
           (end - block_index * block_size_);
  }

  // Returns the bytes of all blocks.
  double record_bytes(Index block_index) {
    const double bytes = blocks_[block_index].estimate_bytes();
    const std::lock_guard lock(mutex_);
    total_bytes_ += bytes - std::exchange(held_bytes_[block_index], bytes);
    return total_bytes_;
  }

  const Subproblem& subproblem_;
  const Index variable_count_;
  const Index row_count_;
  Index block_size_ = 0;
  const double memory_budget_;
  const int thread_count_;
  std::vector<DataInput> inputs_;
  std::vector<OwnedArray> shared_arrays_;  // the inputs without rows
  std::deque<TiledBlock> blocks_;
  std::mutex mutex_;  // guards the next two
  std::vector<double> held_bytes_;
  double total_bytes_ = 0;
};

}  // namespace

BlockConnection connect_local_blocks(const RowPartition& partition, const Subproblem& subproblem,
                                     std::vector<DataInput> inputs, double memory_budget, int thread_count) {
  const auto blocks =
      std::make_shared<LocalBlocks>(partition, subproblem, std::move(inputs), memory_budget, thread_count);
  return {[blocks](const BlockRequest& request) { return blocks->exchange(request); }, blocks->get_block_count()};
}

}  // namespace sartor
