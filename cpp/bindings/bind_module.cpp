#include "arrays.h"
#include "sartor/generate/evaluator.h"
#include "sartor/linalg/runtime.h"

PYBIND11_MODULE(SARTOR_MODULE, module) {
  using namespace sartor;
  pybind11::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const MemoryError& error) {
      PyErr_SetString(PyExc_MemoryError, error.what());
    } catch (const Cancelled&) {
      if (!PyErr_Occurred()) PyErr_SetNone(PyExc_KeyboardInterrupt);
    }
  });
  pybind11::register_local_exception<NonconvexDataError>(module, "NonconvexDataError", PyExc_ValueError);
  bindings::bind_solver(module);
  bindings::bind_functions(module);
  bindings::bind_kernels(module);
}
