// A solve's arguments and results, between Python and the core.
#pragma once

#include "arrays.h"
#include "sartor/solver/solver.h"

namespace sartor::bindings {

struct SolveData {
  std::vector<Array> arrays;
  DataOptions options;
};

// `options` is None or a sartor.solver.data_options.DataOptions. With it, `data` may hold sources beside arrays.
SolveData to_solve_data(const py::list& data, const py::object& options);
Description to_description(const py::tuple& object);
Options to_options(const py::tuple& object);
Start to_start(const py::object& object);
py::tuple to_tuple(const Solution& solution);

template <class Work>
auto unlocked(Work work) {
  const py::gil_scoped_release release;
  return work();
}

void bind_blocks(py::module_& module);

}  // namespace sartor::bindings
