#pragma once

#include <string>
#include <vector>

#include "hotgraph/field.hpp"

// The YAML keys of the common kinds of node, for `Pipeline::add_node` and `TypedView::update`. In an update,
// a field that is left unset keeps its value, and `nullptr` removes the key.

namespace hotgraph {

struct KernelFields {
  Field kernel{};
  Field module{};
  Field threads{};
  Field grid{};
  Field block{};
  Field shared{};
  Field args{};
  Field cluster{};
  Field cooperative{};
  Field priority{};
  Field reads{};
  Field writes{};
  Field enabled{};
  Field confined{};
};

struct MemcpyFields {
  Field from{};
  Field to{};
  Field enabled{};
};

struct MemsetFields {
  Field to{};
  Field value{};
  Field enabled{};
};

struct ChildFields {
  Field graph{};
  Entries with{};
  Field enabled{};
};

struct RecordFields {
  Field event{};
  Field enabled{};
};

struct WaitFields {
  Field event{};
  Field enabled{};
};

struct HostFields {
  Field callback{};
  Field args{};
  Field path{};
  Field enabled{};
};

/// Converts to the map that a pipeline file would hold for the node.
[[nodiscard]] Field to_field(const KernelFields& fields);
[[nodiscard]] Field to_field(const MemcpyFields& fields);
[[nodiscard]] Field to_field(const MemsetFields& fields);
[[nodiscard]] Field to_field(const ChildFields& fields);
[[nodiscard]] Field to_field(const RecordFields& fields);
[[nodiscard]] Field to_field(const WaitFields& fields);
[[nodiscard]] Field to_field(const HostFields& fields);
/// Lets a `Field` map stand for a node of any kind.
[[nodiscard]] inline Field to_field(const Field& fields) { return fields; }

namespace detail {
[[nodiscard]] Field name_node(const std::string& id, const Field& fields, const Field& after);

/// The reverse of `to_field`.
void from_field(const Field& node, KernelFields& fields);
void from_field(const Field& node, MemcpyFields& fields);
void from_field(const Field& node, MemsetFields& fields);
void from_field(const Field& node, ChildFields& fields);
void from_field(const Field& node, RecordFields& fields);
void from_field(const Field& node, WaitFields& fields);
void from_field(const Field& node, HostFields& fields);
}  // namespace detail

/// Builds an item of a `nodes` list: `node("scale", KernelFields{...}, {"fill"})`. `id` may be empty.
template <class Fields>
[[nodiscard]] Field node(const std::string& id, const Fields& fields, const Field& after = {}) {
  return detail::name_node(id, to_field(fields), after);
}

}  // namespace hotgraph
