// What a solve sends to its blocks of rows, what they reply, and how it reaches blocks on other machines.
#pragma once

#include "sartor/reductions/row_partition.h"
#include "sartor/reductions/row_presolve.h"

namespace sartor {

struct BlockRequest {
  // Without one, the block evaluates its description, which has no variables. The value is the reply's `numbers`.
  std::optional<Request> oracle_request = {};
  Substitution substitution = {};  // that the block applies to its model first
  OffsetQuery offset_query = {};   // if it marks any variables, the block votes

  double count_bytes() const;
};

struct BlockReply {
  Sums sums = {};
  OffsetVotes votes = {};

  // An empty reply is the identity.
  void add(BlockReply other);
  double count_bytes() const;
};

struct BlockConnection {
  // Puts a request to every block, and adds up the replies in a fixed order.
  std::function<BlockReply(const BlockRequest&)> exchange;
  Index block_count = 0;
  // Whether the blocks' data is at hand in each round, and need not be computed again.
  bool blocks_stay = true;
};

// All that a worker needs, beside the whole description and the inputs, to make a block.
struct RemoteBlockSpec {
  static constexpr Index kLosses = -1;

  ShapeList shapes;
  Index main_index;
  Index part_index;                 // kLosses, or the index of a total
  Indices input_indices, row_axes;  // as in Subproblem
  std::vector<Dense> totals;        // those that precede the part
  Index path_position;              // the index of the present value, if the solve is a path
};

class RemoteTransport {
 public:
  virtual ~RemoteTransport() = default;
  virtual BlockConnection connect(const RemoteBlockSpec& spec) const = 0;
};

}  // namespace sartor
