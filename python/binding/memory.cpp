#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "hotgraph/array_files.hpp"
#include "hotgraph/graph.hpp"
#include "python/binding/parts.hpp"
#include "python/binding/values.hpp"

namespace hotgraph::python {
namespace {

nb::dlpack::dtype to_dtype(ElementType type) {
  using enum ElementType;
  using Code = nb::dlpack::dtype_code;
  Code code = is_complex(type) ? Code::Complex : (type == bf16 ? Code::Bfloat : Code::Float);
  if (is_float8(type)) code = type == f8e4m3 ? Code::Float8_E4M3FN : Code::Float8_E5M2;
  if (is_integer(type)) code = to_string(type).starts_with('u') ? Code::UInt : Code::Int;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

ElementType to_element_type(nb::dlpack::dtype dtype) {
  if (dtype == nb::dtype<bool>()) return ElementType::u8;
  for (auto k = static_cast<int>(ElementType::i8); k <= static_cast<int>(ElementType::c128); ++k) {
    if (const auto type = static_cast<ElementType>(k); to_dtype(type) == dtype) return type;
  }
  throw InputError("no buffer can hold its type of element");
}

bool is_row_major(const nb::ndarray<nb::ro>& array) {
  std::int64_t expected = 1;
  for (std::size_t axis = array.ndim(); axis-- > 0; expected *= array.shape_ptr()[axis]) {
    if (array.shape(axis) > 1 && array.stride(axis) != expected) return array.size() == 0;
  }
  return true;
}

ExternalMemory import_capsule(nb::handle capsule) {
  using Tensor = nb::ndarray<nb::ro>;
  auto array = std::make_unique<Tensor>();
  nb::ndarray<> writable;
  const bool read_only = !nb::try_cast(capsule, writable, false);
  if (!read_only) {
    *array = Tensor{writable};
  } else if (!nb::try_cast(capsule, *array, false)) {
    throw InputError("its __dlpack__ did not give a DLPack capsule");
  }
  if (!is_row_major(*array)) throw InputError("it is not contiguous in row-major order");
  ExternalMemory memory{.address = const_cast<void*>(array->data()),
                        .type = to_element_type(array->dtype()),
                        .count = array->size(),
                        .shape = Shape(array->shape_ptr(), array->shape_ptr() + array->ndim()),
                        .read_only = read_only};
  // The producer's deleter may need the GIL, so it runs as the destructor of a Python object.
  const auto drop = [](void* held) noexcept { delete static_cast<Tensor*>(held); };
  memory.owner = hold(nb::capsule(array.release(), drop));
  return memory;
}

void construct_memory(ExternalMemory* self, std::uintptr_t address, const std::string& type,
                      const Shape& shape, bool read_only, nb::handle owner) {
  new (self) ExternalMemory{.address = reinterpret_cast<void*>(address),
                            .type = parse_element_type(type).value(),
                            .count = static_cast<std::size_t>(element_count(shape)),
                            .owner = hold(owner),
                            .shape = shape,
                            .read_only = read_only};
}

template <class T>
using Flat = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void round_to_float8(const std::string& type, const Flat<const float>& from, const Flat<std::uint8_t>& to) {
  const bool is_e4m3 = parse_element_type(type) == ElementType::f8e4m3;
  for (std::size_t k = 0; k < std::min(from.size(), to.size()); ++k)
    to(k) = is_e4m3 ? to_float8_e4m3(from(k)).bits : to_float8_e5m2(from(k)).bits;
}

double float8_value(const std::string& type, std::uint8_t bits) {
  const std::byte element{bits};
  return load_element(parse_element_type(type).value(), &element).as_float();
}

void define_array_files(nb::module_& module) {
  module.def("load_array", [](const std::filesystem::path& file, const std::string& tensor) {
    return from_array(call_engine([&] { return load_array(file, {}, tensor); }));
  });
  module.def("save_array", [](const std::filesystem::path& file, const std::string& type, const Shape& shape,
                              const Bytes& bytes) {
    const std::span<const std::byte> given = as_span(bytes);
    call_engine([&] {
      save_array(file, {parse_element_type(type).value(), shape, {given.begin(), given.end()}});
    });
  });
}

nb::object export_tensor(const ExportedBuffer& buffer, int device_type, int device_id) {
  const std::vector<std::size_t> shape(buffer.shape.begin(), buffer.shape.end());
  const auto make = [&]<class... Access>() -> nb::object {
    return nb::ndarray<nb::array_api, Access...>(buffer.address, shape.size(), shape.data(),
                                                 nb::find(&buffer), nullptr, to_dtype(buffer.type),
                                                 device_type, device_id)
        .cast();
  };
  return buffer.read_only ? make.operator()<nb::ro>() : make.operator()<>();
}

}  // namespace

void define_memory(nb::module_& module) {
  nb::class_<ExternalMemory>(module, "ExternalMemory")
      .def("__init__", construct_memory)
      .def_static("from_capsule", import_capsule)
      .def("type", [](const ExternalMemory& self) { return to_str(to_string(self.type)); })
      .def("shape", [](const ExternalMemory& self) { return from_shape(self.shape); })
      .def_ro("read_only", &ExternalMemory::read_only);
  module.def("round_to_float8", round_to_float8);
  module.def("float8_value", float8_value);
  define_array_files(module);
  nb::class_<ExportedBuffer>(module, "ExportedBuffer")
      .def("address",
           [](const ExportedBuffer& self) { return reinterpret_cast<std::uintptr_t>(self.address); })
      .def("type", [](const ExportedBuffer& self) { return to_str(to_string(self.type)); })
      .def("shape", [](const ExportedBuffer& self) { return from_shape(self.shape); })
      .def("memory", [](const ExportedBuffer& self) { return to_str(to_string(self.memory)); })
      .def_ro("read_only", &ExportedBuffer::read_only)
      .def("tensor", export_tensor);
}

}  // namespace hotgraph::python
