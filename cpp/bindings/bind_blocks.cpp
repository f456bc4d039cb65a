// Data that the core reads in blocks of rows: sources, the Dask transport, and what runs on a Dask worker.
#include "block_messages.h"
#include "sartor/reductions/fold_grams.h"
#include "sartor/solver/tiled_block.h"
#include "solves.h"

namespace sartor::bindings {
namespace {

// Keeps an object alive for C++ code that copies and drops it without the interpreter's lock.
std::shared_ptr<const py::object> share_object(py::object object) {
  return {new py::object(std::move(object)), [](const py::object* held) {
            const py::gil_scoped_acquire lock;
            delete held;
          }};
}

// `loaded` is a sartor.model.large.LoadedArray.
OwnedArray to_owned_array(const py::object& loaded) {
  return {borrow(loaded.attr("data")), share_object(loaded), loaded.attr("copied_bytes").cast<double>()};
}

// `object` is a sartor.model.large.ArraySource.
std::shared_ptr<const ArraySource> to_source(py::handle object) {
  const auto held = share_object(py::reinterpret_borrow<py::object>(object));
  const auto load_all = [held] {
    const py::gil_scoped_acquire lock;
    return to_owned_array(held->attr("load_all")());
  };
  const auto load_range = [held](int axis, Index begin, Index end) {
    const py::gil_scoped_acquire lock;
    return to_owned_array(held->attr("load_range")(axis, begin, end));
  };
  return std::make_shared<ArraySource>(
      ArraySource{object.attr("location").cast<ArraySource::Location>(), object.attr("float64_bytes").cast<double>(),
                  object.attr("has_ranges").cast<std::array<bool, 2>>(), load_all, load_range});
}

// Calls a sartor.solver.dask_transport.DaskTransport.
class PythonTransport : public RemoteTransport {
 public:
  explicit PythonTransport(py::object transport) : transport_(share_object(std::move(transport))) {}

  BlockConnection connect(const RemoteBlockSpec& spec) const override {
    const py::gil_scoped_acquire lock;
    const auto connection = share_object(transport_->attr("connect")(RemoteBlockSpec(spec)));
    const auto exchange = [connection](const BlockRequest& request) {
      const py::gil_scoped_acquire exchange_lock;
      return to_reply(connection->attr("exchange")(to_message(request)));
    };
    return {exchange, connection->attr("block_count").cast<Index>(), connection->attr("blocks_stay").cast<bool>()};
  }

 private:
  const std::shared_ptr<const py::object> transport_;
};

// One block on a Dask worker, which partitions the whole description again. Calls must not overlap.
class WorkerBlock {
 public:
  WorkerBlock(const py::tuple& description, const ShapeList& shapes, Index main_index, Index part_index,
              Index first_row, const py::list& data)
      : data_(data),
        partition_(partition_rows(to_description(description), shapes, main_index)),
        block_(part_index == RemoteBlockSpec::kLosses ? partition_.losses : partition_.totals.at(part_index),
               partition_.variable_count, first_row, [this] { return arrays_; }) {
    for (const py::handle object : data) arrays_.push_back({borrow(object)});
  }

  py::dict answer(const py::dict& message) {
    const BlockRequest request = to_request(message);
    return to_message(unlocked([&] {
      const Runtime runtime(1);
      return block_.answer(request);
    }));
  }

 private:
  const py::list data_;
  std::vector<OwnedArray> arrays_;
  const RowPartition partition_;
  TiledBlock block_;
};

void bind_remote_blocks(py::module_& module) {
  py::class_<RemoteBlockSpec>(module, "RemoteBlockSpec", py::module_local())
      .def_readonly("shapes", &RemoteBlockSpec::shapes)
      .def_readonly("main_index", &RemoteBlockSpec::main_index)
      .def_readonly("part_index", &RemoteBlockSpec::part_index)
      .def_readonly("input_indices", &RemoteBlockSpec::input_indices)
      .def_readonly("row_axes", &RemoteBlockSpec::row_axes)
      .def_readonly("path_position", &RemoteBlockSpec::path_position)
      .def_property_readonly("totals", [](const RemoteBlockSpec& spec) {
        py::list totals;
        for (const Dense& total : spec.totals) totals.append(to_python(total));
        return totals;
      });
  py::class_<WorkerBlock>(module, "WorkerBlock", py::module_local())
      .def(py::init<const py::tuple&, const ShapeList&, Index, Index, Index, const py::list&>())
      .def("answer", &WorkerBlock::answer);
  module.def("add_replies", [](const py::args& messages) {
    BlockReply total;
    for (const py::handle message : messages) total.add(to_reply(message.cast<py::dict>()));
    return to_message(total);
  });
  py::class_<Subproblem>(module, "RowValue", py::module_local())
      .def(py::init([](const py::tuple& description, const ShapeList& shapes, Index main_index) {
        return extract_row_value(to_description(description), shapes, main_index);
      }))
      .def("evaluate", [](const Subproblem& value, const py::list& data) {
        std::vector<Array> arrays;
        for (const int k : value.input_indices) arrays.push_back(borrow(data[k]));
        return to_python(unlocked([&] { return evaluate(value.description, arrays); }));
      });
}

}  // namespace

SolveData to_solve_data(const py::list& data, const py::object& options) {
  SolveData result;
  if (options.is_none()) {
    result.arrays = borrow_all(data);
    return result;
  }
  for (const py::handle object : data) {
    const bool is_source = py::hasattr(object, "load_range");
    result.arrays.push_back(is_source ? Array{object.attr("shape").cast<std::vector<Index>>()} : borrow(object));
    result.options.sources.push_back(is_source ? to_source(object) : nullptr);
  }
  result.options.memory_budget = options.attr("memory_budget").cast<std::optional<double>>();
  result.options.transport = std::make_shared<PythonTransport>(options.attr("transport"));
  if (const py::object grams = options.attr("fold_grams"); !grams.is_none())
    result.options.fold_grams = grams.cast<std::shared_ptr<FoldGrams>>();
  return result;
}

void bind_blocks(py::module_& module) {
  module.def("get_default_thread_count", get_default_thread_count);
  py::register_local_exception<RowPartitionError>(module, "RowPartitionError", PyExc_ValueError);
  py::enum_<ArraySource::Location>(module, "Location", py::module_local())
      .value("MEMORY", ArraySource::Location::kMemory)
      .value("FILE", ArraySource::Location::kFile)
      .value("REMOTE", ArraySource::Location::kRemote);
  py::class_<FoldGrams, std::shared_ptr<FoldGrams>>(module, "FoldGrams", py::module_local())
      .def(py::init([](const py::array_t<int, py::array::c_style | py::array::forcecast>& fold_indices,
                       const py::array_t<double, py::array::c_style | py::array::forcecast>& weights) {
        return std::make_shared<FoldGrams>(std::span(fold_indices.data(), fold_indices.size()), to_vector(weights));
      }))
      .def_property_readonly("computed_row_count", &FoldGrams::get_computed_row_count);
  bind_remote_blocks(module);
}

}  // namespace sartor::bindings
