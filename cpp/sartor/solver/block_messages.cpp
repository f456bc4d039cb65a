#include "sartor/solver/block_messages.h"

namespace sartor {
namespace {

void add_vector(Vector addend, Vector& total) {
  if (total.size() == 0) {
    total = std::move(addend);
  } else {
    total += addend;
  }
}

template <class... Containers>
double count_entry_bytes(const Containers&... containers) {
  return (... + (1.0 * containers.size() * sizeof(typename Containers::value_type)));
}

}  // namespace

double BlockRequest::count_bytes() const {
  const double presolve_bytes =
      count_entry_bytes(substitution.origin, substitution.entries, offset_query.anchor, offset_query.is_free);
  if (!oracle_request) return presolve_bytes;
  const Request& request = *oracle_request;
  const RowState& state = request.state;
  return presolve_bytes + count_entry_bytes(state.sizes, state.centres, state.strengths, state.x, state.repairs,
                                            request.vector, request.numbers, request.gram.columns, request.measured);
}

void BlockReply::add(BlockReply other) {
  add_vector(std::move(other.sums.numbers), sums.numbers);
  add_vector(std::move(other.sums.by_column), sums.by_column);
  add_vector(std::move(other.sums.gram), sums.gram);
  votes.add(other.votes);
}

double BlockReply::count_bytes() const {
  return count_entry_bytes(sums.numbers, sums.by_column, sums.gram, votes.tally);
}

}  // namespace sartor
