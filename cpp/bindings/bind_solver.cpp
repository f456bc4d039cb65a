#include <unordered_map>

#include "solves.h"

namespace sartor::bindings {
namespace {

Operation to_operation(py::handle name) {
#define SARTOR_ENTRY(name) {#name, Operation::name},
  static const std::unordered_map<std::string_view, Operation> all{SARTOR_OPERATIONS(SARTOR_ENTRY)};
#undef SARTOR_ENTRY
  return all.at(name.cast<std::string_view>());
}

std::vector<TermSpec> to_terms(py::handle items) {
  std::vector<TermSpec> terms;
  for (const py::handle item : items) {
    const auto [kind, argument, form, value, linear, level, call] =
        item.cast<std::tuple<int, int, int, int, int, int, py::object>>();
    terms.push_back({static_cast<TermSpec::Kind>(kind), argument, form, value, linear, level,
                     call.is_none() ? Call{} : to_call(call)});
  }
  return terms;
}

}  // namespace

// The object is a sartor.model.program.Description.
Description to_description(const py::tuple& object) {
  Description description;
  description.symbols = object[0].cast<std::vector<std::string>>();
  for (const py::handle input : object[1]) {
    auto [name, shape, sign] = input.cast<std::tuple<std::string, std::vector<Index>, int>>();
    description.inputs.push_back({std::move(name), std::move(shape), sign});
  }
  for (const py::handle item : object[2]) {
    const auto step = py::reinterpret_borrow<py::tuple>(item);
    Instruction instruction{to_operation(step[0]), step[1].cast<Indices>(), {}};
    instruction.operation == Operation::apply ? void(instruction.call = to_call(step[2]))
                                              : void(instruction.constants = step[2].cast<std::vector<double>>());
    description.program.push_back(std::move(instruction));
  }
  description.terms = to_terms(object[3]), description.curved = to_terms(object[9]);
  description.objective = object[4].cast<int>(), description.exact_objective = object[5].cast<int>();
  description.outputs = object[6].cast<Indices>(), description.sense = object[7].cast<double>();
  description.smooth = object[8].cast<int>();
  for (const Indices& set : object[10].cast<std::vector<Indices>>())
    description.sets.push_back({set[0], set[1], set[2], set[3], set[4]});
  for (const Indices& block : object[11].cast<std::vector<Indices>>())
    description.blocks.push_back({block[0], block[1], block[2], block[3]});
  return description;
}

// The object is (tol, time_limit, max_iter, threads, log, starts, seed), and must outlive the options.
Options to_options(const py::tuple& object) {
  Options options{object[0].cast<double>(),
                  object[1].cast<double>(),
                  object[2].cast<Index>(),
                  object[3].cast<int>(),
                  {},
                  interrupted,
                  object[5].cast<Index>(),
                  object[6].cast<std::uint64_t>()};
  if (const py::handle log = object[4]; !log.is_none()) {
    options.log = [log](const std::string& line) {
      const py::gil_scoped_acquire lock;
      log(line);
    };
  }
  return options;
}

// The object is (x, y), and then perhaps a value or None for each variable.
Start to_start(const py::object& object) {
  if (object.is_none()) return {};
  const auto parts = object.cast<py::tuple>();
  Start start{to_vector(parts[0]), to_vector(parts[1])};
  for (std::size_t k = 2; k < parts.size(); ++k)
    start.values.push_back(parts[k].is_none() ? Dense() : borrow(parts[k]).to_matrix("a start").to_dense());
  return start;
}

py::tuple to_tuple(const Solution& solution) {
  py::list variables, multipliers;
  for (const Dense& variable : solution.variables) variables.append(to_python(variable));
  for (const Dense& some : solution.multipliers)
    multipliers.append(some.size() ? py::object(to_python(some)) : py::none());
  return py::make_tuple(get_status_name(solution.status), solution.value, solution.bound, solution.residual,
                        solution.method, solution.iterations, solution.seconds, variables, multipliers,
                        py::make_tuple(to_python(solution.start.x), to_python(solution.start.y)));
}

std::vector<std::string> engines_of(const Solver& solver) {
  const Plan plan = list_export_algorithms(solver.description());
  std::vector<std::string> names;
#define SARTOR_ENTRY(name) \
  if (plan.name) names.push_back(#name);
  SARTOR_ENGINES(SARTOR_ENTRY)
#undef SARTOR_ENTRY
  return names;
}

void bind_solver(py::module_& module) {
  bind_blocks(module);
  py::class_<Matrix>(module, "Matrix", py::module_local());
  py::class_<Solver>(module, "Solver", py::module_local())
      .def(py::init([](const py::tuple& object) { return Solver(to_description(object), list_all_algorithms()); }))
      .def("solve",
           [](const Solver& solver, const py::list& inputs, const py::object& data_options, const py::tuple& settings,
              const py::object& from) {
             const SolveData data = to_solve_data(inputs, data_options);
             const Options options = to_options(settings);
             const Start start = to_start(from);
             return to_tuple(unlocked([&] { return solver.solve(data.arrays, options, start, data.options); }));
           })
      .def("path",
           [](const Solver& solver, const py::list& inputs, const py::object& data_options, Index which,
              const py::list& steps, const py::tuple& settings, const py::object& from) {
             const SolveData data = to_solve_data(inputs, data_options);
             const std::vector<Array> values = borrow_all(steps);
             const Options options = to_options(settings);
             const Start start = to_start(from);
             py::list results;
             for (const Solution& solution :
                  unlocked([&] { return solver.path(data.arrays, which, values, options, start, data.options); })) {
               results.append(to_tuple(solution));
             }
             return results;
           })
      .def("explain",
           [](const Solver& solver, const py::list& inputs, const py::object& data_options) {
             const SolveData data = to_solve_data(inputs, data_options);
             return unlocked([&] { return solver.explain(data.arrays, data.options, interrupted); });
           })
      .def("engines", engines_of)
      .def("methods", [](const Solver& solver) {
        std::vector<std::string> names;
        for (const Method& method : solver.plan().methods()) names.push_back(method.name);
        return names;
      });
  module.def("evaluate", [](const py::tuple& object, const py::list& data) {
    const Description description = to_description(object);
    const std::vector<Array> arrays = borrow_all(data);
    return to_python(unlocked([&] { return evaluate(description, arrays); }));
  });
}

}  // namespace sartor::bindings
