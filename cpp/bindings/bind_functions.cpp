// Functions by name, and a window on them for the tests that every function must pass.
#include <unordered_map>

#include "arrays.h"
#include "sartor/functions/epigraph.h"
#include "sartor/functions/formula.h"
#include "sartor/functions/library.h"

namespace sartor::bindings {
namespace {

const std::unordered_map<std::string, FunctionMaker>& makers() {
#define SARTOR_ENTRY(name) {#name, functions::name},
  static const std::unordered_map<std::string, FunctionMaker> all{SARTOR_FUNCTIONS(SARTOR_ENTRY)};
#undef SARTOR_ENTRY
  return all;
}

py::dict probe(py::handle call_object, py::handle point, double step, py::handle direction, Index constraints) {
  const Call call = to_call(call_object);
  const Array shaped = borrow(point);
  Term term(call.make(call.shape_for(shaped.rows(), shaped.columns() - (constraints > 0))));
  if (constraints > 0) term = Term(std::make_shared<Epigraph>(term, constraints));
  const Vector v = to_vector(point), change = to_vector(direction);
  if (v.size() != term.size() || change.size() != v.size()) throw InputError("the sizes do not fit the function");
  Vector prox(v.size()), slope(v.size()), curvature(v.size());
  Coupling coupling;
  term.envelope(v, Vector::Constant(v.size(), step), {prox, slope, curvature, coupling});
  Vector bent = curvature.cwiseProduct(change);
  coupling.add_product(change, bent);
  using namespace py::literals;
  return py::dict("prox"_a = to_python(prox), "slope"_a = to_python(slope), "bent"_a = to_python(bent),
                  "value"_a = term.values(prox).sum(), "conjugate"_a = term.conjugates(slope).sum());
}

}  // namespace

// The object is (name, grouping, constants).
Call to_call(py::handle object) {
  const auto [name, grouping, constants] = object.cast<std::tuple<std::string, int, std::vector<double>>>();
  return {name == "formula" ? functions::formula : makers().at(name), static_cast<Grouping>(grouping), constants, name};
}

void bind_functions(py::module_& module) {
  py::list names;
  for (const auto& [name, maker] : makers()) names.append(name);
  module.attr("function_names") = names;
  module.def("probe_function", probe);
}

}  // namespace sartor::bindings
