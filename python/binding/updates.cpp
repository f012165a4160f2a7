#include <nanobind/stl/string.h>

#include "hotgraph/graph.hpp"
#include "python/binding/parts.hpp"
#include "python/binding/values.hpp"

namespace hotgraph::python {
namespace {

using Text = const std::string&;

nb::tuple fields_of_report(const UpdateReport& report) {
  return nb::make_tuple(report.in_place, to_tuple(report.nodes, to_str), to_tuple(report.resized, to_str),
                        to_str(report.reason.value_or("")), to_tuple(report.recompiled, to_str),
                        to_tuple(report.dropped, to_str), to_tuple(report.refilled, to_str));
}

void define_report(nb::module_& module) {
  using Self = const UpdateReport&;
  nb::class_<UpdateReport>(module, "UpdateReport", "What an update changed.")
      .def_ro("in_place", &UpdateReport::in_place)
      .def_prop_ro("nodes", [](Self self) { return to_tuple(self.nodes, to_str); })
      .def_prop_ro("resized", [](Self self) { return to_tuple(self.resized, to_str); })
      .def_prop_ro("reason",
                   [](Self self) { return self.reason ? nb::object(to_str(*self.reason)) : nb::none(); })
      .def_prop_ro("recompiled", [](Self self) { return to_tuple(self.recompiled, to_str); })
      .def_prop_ro("dropped", [](Self self) { return to_tuple(self.dropped, to_str); })
      .def_prop_ro("refilled", [](Self self) { return to_tuple(self.refilled, to_str); })
      .def(
          "__eq__",
          [](Self self, Self other) { return fields_of_report(self).equal(fields_of_report(other)); },
          nb::is_operator())
      .def("__hash__", [](Self self) { return nb::hash(fields_of_report(self)); })
      .def("__repr__", [](nb::handle self) {
        return nb::
            str("UpdateReport(in_place={0.in_place}, nodes={0.nodes}, resized={0.resized}, "
                "reason={0.reason!r}, recompiled={0.recompiled}, dropped={0.dropped}, refilled={0.refilled})")
                .format(self);
      });
}

void define_transaction(nb::module_& module) {
  using Self = Transaction&;
  nb::class_<Transaction>(module, "Transaction")
      .def(nb::init<>())
      .def("set",
           [](Self self, const nb::dict& params) {
             for (const auto& [name, value] : to_params(params)) self.set(name, value);
           })
      .def("update", [](Self self, Text node, const nb::dict& keys) { self.update(node, to_field(keys)); })
      .def("enable", [](Self self, Text node, bool on) { on ? self.enable(node) : self.disable(node); })
      .def("bind_memory", [](Self self, Text name, const ExternalMemory& memory) { self.bind(name, memory); })
      .def("bind_event", [](Self self, Text name, const Event& event) { self.bind(name, event); })
      .def("register_callback",
           [](Self self, Text name, const Callback& callback) { self.register_callback(name, callback); });
}

void define_view(nb::module_& module) {
  using Self = const NodeView&;
  nb::class_<NodeView>(module, "NodeView")
      .def("path", [](Self self) { return to_str(self.path()); })
      .def("kind", [](Self self) { return call_engine([&] { return self.kind(); }); })
      .def("enabled", [](Self self) { return call_engine([&] { return self.enabled(); }); })
      .def("fields", [](Self self) { return from_field(call_engine([&] { return self.fields(); })); })
      .def("current", [](Self self) { return from_field(call_engine([&] { return self.current(); })); })
      .def("inner", [](Self self, Text path) { return call_engine([&] { return self[path]; }); })
      .def("update",
           [](Self self, const nb::dict& keys, bool rebuild) {
             const Field fields = to_field(keys);
             return call_engine([&] { return self.update(fields, {rebuild}); });
           })
      .def("enable",
           [](Self self, bool on, bool rebuild) {
             return call_engine([&] { return on ? self.enable({rebuild}) : self.disable({rebuild}); });
           })
      .def("set_callback", [](Self self, const Callback& callback, bool rebuild) {
        return call_engine([&] { return self.as_host().set_callback(callback, {rebuild}); });
      });
}

void define_param(nb::module_& module) {
  nb::class_<Param>(module, "Param")
      .def("get", [](const Param& self) { return from_value(call_engine([&] { return self.get(); })); })
      .def(
          "set",
          [](const Param& self, nb::handle name, nb::handle given, bool rebuild) {
            const Value value = to_value(to_param_name(name), given);
            return call_engine([&] { return self.set(value, {rebuild}); });
          },
          nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace

void define_updates(nb::module_& module) {
  define_report(module);
  define_transaction(module);
  define_view(module);
  define_param(module);
}

}  // namespace hotgraph::python
