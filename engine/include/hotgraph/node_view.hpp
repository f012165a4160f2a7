#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "hotgraph/reports.hpp"
#include "hotgraph/transaction.hpp"

namespace hotgraph {

namespace detail {
class NodeOwner;
}

template <class Fields>
class TypedView;
class HostView;
using KernelView = TypedView<KernelFields>;
using MemcpyView = TypedView<MemcpyFields>;
using MemsetView = TypedView<MemsetFields>;
using ChildView = TypedView<ChildFields>;
using RecordView = TypedView<RecordFields>;
using WaitView = TypedView<WaitFields>;

/// A handle to one node of a `Graph` or a `Pipeline`. Each call looks the node up by its path, so a view
/// stays valid across reloads. It throws `InputError` once the node or its owner no longer exists.
class NodeView {
 public:
  NodeView(std::weak_ptr<detail::NodeOwner> owner, std::string path)
      : owner_(std::move(owner)), path_(std::move(path)) {}

  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  /// The YAML key that gives the node its kind: `kernel`, `memcpy`, `graph`, `while`, ...
  [[nodiscard]] std::string kind() const;
  /// The node's keys as written or last updated, with expressions unevaluated. `update` accepts them.
  [[nodiscard]] Field fields() const;
  /// Like `fields`, but with each expression evaluated, and a kernel's `grid` and `block` filled in.
  [[nodiscard]] Field current() const;
  /// Whether this node and every node that contains it are enabled.
  [[nodiscard]] bool enabled() const;

  /// Changes the given YAML keys of a node of any kind: `update(Field::parse("{limit: 50}"))`. Other keys
  /// stay, and `null` removes one. An expression is evaluated again whenever its params change.
  UpdateReport update(const Field& fields, UpdateOptions options = {}) const;
  UpdateReport disable(UpdateOptions options = {}) const;
  /// Undoes `disable`: restores the node's `enabled` expression if it had one, and otherwise enables it.
  UpdateReport enable(UpdateOptions options = {}) const;

  /// These throw `InputError` when the node is of another kind.
  [[nodiscard]] KernelView as_kernel() const;
  [[nodiscard]] MemcpyView as_memcpy() const;
  [[nodiscard]] MemsetView as_memset() const;
  [[nodiscard]] ChildView as_child() const;
  [[nodiscard]] RecordView as_record() const;
  [[nodiscard]] WaitView as_wait() const;
  [[nodiscard]] HostView as_host() const;

  /// A node inside this one, by its relative path.
  [[nodiscard]] NodeView operator[](std::string_view inner) const;

 protected:
  UpdateReport apply(const Transaction& transaction, UpdateOptions options) const;

 private:
  [[nodiscard]] std::shared_ptr<detail::NodeOwner> owner() const;
  [[nodiscard]] const NodeView& expect(std::string_view kind) const;

  std::weak_ptr<detail::NodeOwner> owner_;
  std::string path_;
};

/// A view of one kind of node: `view.update({.block = 128})`.
template <class Fields>
class TypedView : public NodeView {
 public:
  explicit TypedView(NodeView view) : NodeView(std::move(view)) {}

  [[nodiscard]] Fields fields() const { return typed(NodeView::fields()); }
  [[nodiscard]] Fields current() const { return typed(NodeView::current()); }
  UpdateReport update(const Fields& fields, UpdateOptions options = {}) const {
    return NodeView::update(to_field(fields), options);
  }

 private:
  static Fields typed(const Field& keys) {
    Fields fields;
    detail::from_field(keys, fields);
    return fields;
  }
};

class HostView : public TypedView<HostFields> {
 public:
  using TypedView::TypedView;

  /// Sets the callback of this node only, without registering a name.
  UpdateReport set_callback(Callback callback, UpdateOptions options = {}) const;
};

}  // namespace hotgraph
