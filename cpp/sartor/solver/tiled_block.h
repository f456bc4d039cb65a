// A block of rows that answers requests. It is cut into tiles, each bound like a block of its own. A tile's data and
// all that is computed from it stay in the processor's cache, so a request reads the data from memory once, however
// many products it takes.
#pragma once

#include <deque>

#include "sartor/engines/row_block.h"
#include "sartor/generate/binding.h"
#include "sartor/solver/block_messages.h"
#include "sartor/solver/data_input.h"

namespace sartor {

// Bad data in a block. The indices in the message count from the block's first row, which it names.
struct BlockInputError : InputError {
  using InputError::InputError;
};

// What it keeps between requests is only a cache.
class TiledBlock {
 public:
  // Returns the block's rows of each input of the subproblem.
  using Loader = std::function<std::vector<OwnedArray>()>;

  // `subproblem` must outlive the block.
  TiledBlock(const Subproblem& subproblem, Index variable_count, Index first_row, Loader load_inputs);

  BlockReply answer(const BlockRequest& request);
  // Drops all but the multipliers.
  void release();
  // What it holds beside the borrowed data, and the part of that which release() keeps.
  double estimate_bytes() const;
  double count_multiplier_bytes() const;

 private:
  struct Tile {
    Tile(const Description& description, Index first_row, Index row_count, std::vector<OwnedArray> arrays,
         const Substitution& substitution, Replayed& replayed);

    const Index first_row, row_count;
    const std::vector<OwnedArray> arrays;
    const Inputs inputs;
    Binding binding;
    double copied_bytes = 0;
    RowBlock block;

   private:
    const StandardForm& substitute_model(const Substitution& substitution);
  };

  void bind_tiles();
  Index select_tile_size(Index row_count) const;
  bool is_in_sample(Index tile_index) const;
  Sums answer_oracle(const Request& request);
  OffsetVotes collect_votes(const OffsetQuery& query) const;

  const Subproblem& subproblem_;
  const Index variable_count_;
  const Index first_row_;
  const Loader load_inputs_;
  Substitution substitution_;  // that the tiles and the multipliers belong to
  std::vector<OwnedArray> arrays_;
  std::deque<Replayed> replayed_;
  std::deque<Tile> tiles_;
};

}  // namespace sartor
