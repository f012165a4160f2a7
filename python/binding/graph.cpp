#include "python/binding/graph.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/binding/parts.hpp"
#include "python/binding/values.hpp"

namespace hotgraph::python {
namespace {

using GraphRef = OwnedGraph&;
using Text = const std::string&;
using File = const std::filesystem::path&;
using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

Stream to_stream(std::uintptr_t handle) { return {reinterpret_cast<void*>(handle)}; }

UpdateReport set(GraphRef self, const nb::dict& params, bool rebuild) {
  if (params.size() != 1) {
    const ParamValues values = to_params(params);
    return call_engine([&] { return self->set(values, {rebuild}); });
  }
  const auto [key, given] = *params.begin();
  const nb::object kept = nb::borrow(key);
  const std::string_view name = to_param_name(kept);
  const Value value = to_value(name, given);
  return call_engine([&] { return self->set(name, value, {rebuild}); });
}

void precede(GraphRef self, std::uintptr_t handle) {
  self.flush();
  call_engine([&] { self->precede(to_stream(handle)); });
}

/// In steps, so that Ctrl-C is heard, and since a Python thread may not have met CUDA yet, which only
/// `follow` and `precede` allow for.
void launch_on(GraphRef self, std::uintptr_t handle) {
  call_engine([&] {
    self->follow(to_stream(handle));
    self->launch();
  });
  precede(self, handle);
}

nb::tuple read(GraphRef self, Text buffer) {
  auto* const array = new Array(self.wait_in([buffer](Graph& graph) { return graph.read(buffer); }));
  const nb::capsule owner(array, [](void* held) noexcept { delete static_cast<Array*>(held); });
  const nb::ndarray<nb::numpy, std::uint8_t> bytes(array->bytes.data(), {array->bytes.size()}, owner);
  return nb::make_tuple(to_str(to_string(array->type)), from_shape(array->shape), bytes);
}

template <Element... Types>
void write_as(GraphRef self, Text buffer, ElementType type, const Bytes& bytes) {
  const auto write_if = [&]<class T>(const T* elements) {
    if (type == element_type_of<T>) self->write(buffer, std::span{elements, bytes.size() / sizeof(T)});
  };
  call_engine([&] { (write_if(reinterpret_cast<const Types*>(bytes.data())), ...); });
}

void write(GraphRef self, Text buffer, Text type, const Bytes& bytes) {
  write_as<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
           std::uint64_t, Half, BFloat16, float, double, std::complex<float>, std::complex<double>>(
      self, buffer, parse_element_type(type).value(), bytes);
}

void define_event(nb::module_& module) {
  nb::class_<Event>(module, "Event")
      .def("record",
           [](const Event& self, std::uintptr_t on) { call_engine([&] { self.record(to_stream(on)); }); })
      .def("sync", [](const Event& self) { call_engine([&] { self.sync(); }); })
      .def("done", [](const Event& self) { return call_engine([&] { return self.done(); }); })
      .def("native", [](const Event& self) { return reinterpret_cast<std::uintptr_t>(self.native()); })
      .def("ms_until", [](const Event& self, const Event& stop) {
        return call_engine([&] { return elapsed_ms(self, stop); });
      });
}

}  // namespace

void define_graph(nb::module_& module) {
  define_event(module);
  nb::class_<OwnedGraph>(module, "Graph")
      .def("launch", [](GraphRef self) { call_engine([&] { self->launch(); }); })
      .def("launch_on", launch_on)
      .def("follow",
           [](GraphRef self, std::uintptr_t on) { call_engine([&] { self->follow(to_stream(on)); }); })
      .def("precede", precede)
      .def("step", [](GraphRef self) { self.wait_in([](Graph& graph) { graph.step(); }); })
      .def("sync", [](GraphRef self) { self.wait_in([](Graph& graph) { graph.sync(); }); })
      .def("optimize",
           [](GraphRef self) { return self.wait_in([](Graph& graph) { return graph.optimize(); }); })
      .def("cancel", [](GraphRef self) { call_engine([&] { self->cancel(); }); })
      .def("set", set)
      .def("get",
           [](GraphRef self, Text name) { return from_value(call_engine([&] { return self->get(name); })); })
      .def("param", [](GraphRef self, Text name) { return call_engine([&] { return self->param(name); }); })
      .def("node",
           [](GraphRef self, Text path) { return call_engine([&] { return self->operator[](path); }); })
      .def("apply", [](GraphRef self, const Transaction& changes,
                       bool rebuild) { return call_engine([&] { return self->apply(changes, {rebuild}); }); })
      .def("update",
           [](GraphRef self, const Pipeline& pipeline, bool rebuild) {
             return call_engine([&] { return self->update(pipeline, {rebuild}); });
           })
      .def("reload",
           [](GraphRef self, bool rebuild) { return call_engine([&] { return self->reload({rebuild}); }); })
      .def("read", read)
      .def("write", write)
      .def("save",
           [](GraphRef self, Text buffer, File file) {
             self.wait_in([buffer, file](Graph& graph) { graph.save(buffer, file); });
           })
      .def("load",
           [](GraphRef self, Text buffer, File file) { call_engine([&] { self->load(buffer, file); }); })
      .def("reset",
           [](GraphRef self, const std::vector<std::string>& buffers) {
             call_engine([&] { buffers.empty() ? self->reset() : self->reset(buffers); });
           })
      .def("buffer", [](GraphRef self, Text name) { return call_engine([&] { return self->buffer(name); }); })
      .def("event",
           [](GraphRef self, Text name) {
             self.flush();
             return call_engine([&] { return self->event(name); });
           })
      .def("check",
           [](GraphRef self) {
             return to_tuple(self.wait_in([](Graph& graph) { return graph.check(); }), from_check);
           })
      .def("stats", [](GraphRef self) { return from_stats(call_engine([&] { return self->stats(); })); })
      .def("describe",
           [](GraphRef self) { return from_description(call_engine([&] { return self->describe(); })); })
      .def("describe_buffer",
           [](GraphRef self, Text name) {
             return from_buffer_info(call_engine([&] { return self->describe(name); }));
           })
      .def("sources", [](GraphRef self) { return call_engine([&] { return self->sources(); }); });
}

}  // namespace hotgraph::python
