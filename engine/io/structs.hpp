#pragma once

#include "engine/io/format.hpp"

namespace hotgraph::io {

/// What NumPy holds a member as: its bits, for a type that NumPy lacks.
[[nodiscard]] inline ElementType numpy_member_type(ElementType type) {
  return type == ElementType::bf16 ? ElementType::u16 : (is_float8(type) ? ElementType::u8 : type);
}

/// Makes `stored` an array of `wanted`, which may be null for plain numbers. Members are matched by name and
/// converted, so the file may have other padding, another order or other types. Plain bytes are taken as they
/// are. Throws `InputError`.
void fit_to_struct(StoredArray& stored, const StructType* wanted);

}  // namespace hotgraph::io
