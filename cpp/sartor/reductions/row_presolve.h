// Translation and centring for a model whose losses are bound apart from the rest, perhaps in many blocks. Each block
// analyses its own rows as a solve in memory would, and votes. The votes add up, and the majority's offsets form one
// substitution for all blocks.
#pragma once

#include <map>

#include "sartor/reductions/column_centering.h"

namespace sartor {

// What a block must know of the model without rows in order to vote.
struct OffsetQuery {
  Vector anchor = {};  // empty if no variable can have an offset
  std::vector<char> is_free = {};
  double max_spread = kMaxRelativeSpread;

  static OffsetQuery create(const StandardForm& rest, double max_spread = kMaxRelativeSpread);
  bool operator==(const OffsetQuery& other) const;
};

struct OffsetVotes {
  // In the place of a column: the origin of an intercept, and the translation of any variable.
  static constexpr int kTargetOffset = -1;
  static constexpr int kVariableOffset = -2;

  // The sums of the voters' weights times the powers 0, 1 and 2 of their values.
  using Moments = std::array<double, 3>;

  double total_weight = 0;                       // of all voters, including those that found no offset
  std::map<std::pair<int, int>, Moments> tally;  // by variable and column

  void add(const OffsetVotes& other);
};

OffsetVotes compute_offset_votes(const StandardForm& losses, const OffsetQuery& query, double weight);

// Returns the votes of all blocks, after each has applied the substitution.
using VoteCollector = std::function<OffsetVotes(const Substitution&, const OffsetQuery&)>;

// Collects the votes once, and a second time if variables are translated.
Substitution find_row_substitution(const StandardForm& rest, OffsetQuery query, const VoteCollector& collect_votes);

bool is_same_substitution(const Substitution& first, const Substitution& second);

}  // namespace sartor
