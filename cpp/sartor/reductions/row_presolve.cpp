#include "sartor/reductions/row_presolve.h"

#include "sartor/reductions/variable_translation.h"

namespace sartor {
namespace {

bool is_same_vector(const Vector& first, const Vector& second) {
  return first.size() == second.size() && first == second;
}

// The mean of a majority's values, if they agree. In sorted data, any column is nearly constant within a block.
// Two majorities share a voter, so the elected entries are as consistent as those of one block.
std::optional<double> find_elected_value(const OffsetVotes::Moments& moments, double total_weight, double max_spread) {
  if (2 * moments[0] <= total_weight) return std::nullopt;
  const double mean = moments[1] / moments[0];
  if (!(moments[2] / moments[0] - square(mean) <= square(max_spread * mean))) return std::nullopt;
  return mean;
}

void add_to_origin(Index variable, double offset, Index variable_count, Substitution& substitution) {
  if (substitution.origin.size() == 0) substitution.origin.setZero(variable_count);
  substitution.origin[variable] += offset;
}

Substitution elect_translation(const StandardForm& rest, const OffsetQuery& query, const OffsetVotes& votes) {
  const Vector& anchor = query.anchor;
  if (anchor.size() == 0) return {};
  Substitution translation{select_origin_at_anchor(rest, anchor), {}};
  for (const auto& [key, moments] : votes.tally) {
    const auto [variable, column] = key;
    if (column != OffsetVotes::kVariableOffset || !find_elected_value(moments, votes.total_weight, query.max_spread))
      continue;
    if (translation.origin.size() == 0 || translation.origin[variable] == 0)
      add_to_origin(variable, anchor[variable], rest.columns(), translation);
  }
  return translation;
}

}  // namespace

OffsetQuery OffsetQuery::create(const StandardForm& rest, double max_spread) {
  const Vector anchor = compute_anchor(rest);
  return {anchor.any() ? anchor : Vector(), mark_free_variables(rest), max_spread};
}

bool OffsetQuery::operator==(const OffsetQuery& other) const {
  return is_same_vector(anchor, other.anchor) && is_free == other.is_free && max_spread == other.max_spread;
}

void OffsetVotes::add(const OffsetVotes& other) {
  total_weight += other.total_weight;
  for (const auto& [key, moments] : other.tally) {
    Moments& sums = tally[key];
    std::ranges::transform(sums, moments, sums.begin(), std::plus());
  }
}

OffsetVotes compute_offset_votes(const StandardForm& losses, const OffsetQuery& query, double weight) {
  OffsetVotes votes{weight, {}};
  const auto add_vote = [&](int variable, int column, double value) {
    if (value != 0) votes.tally[{variable, column}] = {weight, weight * value, weight * square(value)};
  };
  if (query.anchor.size() > 0) {
    const Vector origin = select_origin_at_anchor(losses, query.anchor);
    for (int j = 0; j < origin.size(); ++j) add_vote(j, OffsetVotes::kVariableOffset, origin[j]);
  }
  const Substitution centering = find_centering(losses, query.is_free, query.max_spread);
  for (int j = 0; j < centering.origin.size(); ++j) add_vote(j, OffsetVotes::kTargetOffset, centering.origin[j]);
  for (const auto [intercept, column, factor] : centering.entries) add_vote(intercept, column, factor);
  return votes;
}

Substitution find_row_substitution(const StandardForm& rest, OffsetQuery query, const VoteCollector& collect_votes) {
  OffsetVotes votes = collect_votes({}, query);
  Substitution substitution = elect_translation(rest, query, votes);
  if (!substitution.is_identity()) {
    // The translation changes the targets' offsets.
    query.anchor = {};
    votes = collect_votes(substitution, query);
  }
  for (const auto& [key, moments] : votes.tally) {
    const auto [variable, column] = key;
    const std::optional<double> value = find_elected_value(moments, votes.total_weight, query.max_spread);
    if (value && column == OffsetVotes::kTargetOffset) add_to_origin(variable, *value, rest.columns(), substitution);
    if (value && column >= 0) substitution.entries.push_back({variable, column, *value});
  }
  return substitution;
}

bool is_same_substitution(const Substitution& first, const Substitution& second) {
  return is_same_vector(first.origin, second.origin) && first.entries == second.entries;
}

}  // namespace sartor
