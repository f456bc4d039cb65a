#include "block_messages.h"

namespace sartor::bindings {
namespace {

using namespace py::literals;

template <class Entry>
py::array to_array(const std::vector<Entry>& entries) {
  return py::array_t<int>(entries.size(), Indices(entries.begin(), entries.end()).data());
}

template <class Entry = int>
std::vector<Entry> to_integers(py::handle object) {
  const auto array = object.cast<py::array_t<int, py::array::c_style>>();
  return {array.data(), array.data() + array.size()};
}

Dense to_dense(py::handle object) {
  const auto array = object.cast<py::array_t<double, py::array::f_style>>();
  return Eigen::Map<const Dense>(array.data(), array.shape(0), array.shape(1));
}

py::dict to_oracle_message(const Request& request) {
  const RowState& state = request.state;
  return py::dict("kind"_a = static_cast<int>(request.kind), "sizes"_a = to_python(state.sizes),
                  "centres"_a = to_python(state.centres), "strengths"_a = to_python(state.strengths),
                  "x"_a = to_python(state.x), "repairs"_a = to_python(state.repairs),
                  "vector"_a = to_python(request.vector), "numbers"_a = to_python(request.numbers),
                  "columns"_a = to_array(request.gram.columns), "weights"_a = static_cast<int>(request.gram.weights),
                  "stride"_a = request.gram.stride, "precision"_a = static_cast<int>(request.gram.precision),
                  "measured"_a = to_array(request.measured), "on_sample"_a = request.on_sample);
}

Request to_oracle_request(const py::dict& message) {
  return {static_cast<Request::Kind>(message["kind"].cast<int>()),
          {to_vector(message["sizes"]), to_dense(message["centres"]), to_vector(message["strengths"]),
           to_vector(message["x"]), to_dense(message["repairs"])},
          to_vector(message["vector"]),
          to_vector(message["numbers"]),
          {to_integers(message["columns"]), static_cast<Weights>(message["weights"].cast<int>()),
           message["stride"].cast<Index>(), static_cast<Precision>(message["precision"].cast<int>())},
          to_integers(message["measured"]),
          message["on_sample"].cast<bool>()};
}

}  // namespace

py::dict to_message(const BlockRequest& request) {
  py::dict message = request.oracle_request ? to_oracle_message(*request.oracle_request) : py::dict();
  py::list entries;
  for (const auto [intercept, column, factor] : request.substitution.entries)
    entries.append(py::make_tuple(intercept, column, factor));
  message["entries"] = entries;
  message["origin"] = to_python(request.substitution.origin);
  message["anchor"] = to_python(request.offset_query.anchor);
  message["is_free"] = to_array(request.offset_query.is_free);
  message["max_spread"] = request.offset_query.max_spread;
  return message;
}

BlockRequest to_request(const py::dict& message) {
  BlockRequest request;
  if (message.contains("kind")) request.oracle_request = to_oracle_request(message);
  for (const py::handle entry : message["entries"]) {
    const auto [intercept, column, factor] = entry.cast<std::tuple<int, int, double>>();
    request.substitution.entries.push_back({intercept, column, factor});
  }
  request.substitution.origin = to_vector(message["origin"]);
  request.offset_query = {to_vector(message["anchor"]), to_integers<char>(message["is_free"]),
                          message["max_spread"].cast<double>()};
  return request;
}

py::dict to_message(const BlockReply& reply) {
  return py::dict("numbers"_a = to_python(reply.sums.numbers), "by_column"_a = to_python(reply.sums.by_column),
                  "gram"_a = to_python(reply.sums.gram), "voter_weight"_a = reply.votes.total_weight,
                  "votes"_a = reply.votes.tally);
}

BlockReply to_reply(const py::dict& message) {
  return {{to_vector(message["numbers"]), to_vector(message["by_column"]), to_vector(message["gram"])},
          {message["voter_weight"].cast<double>(), message["votes"].cast<decltype(OffsetVotes::tally)>()}};
}

}  // namespace sartor::bindings
