#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "hotgraph/error.hpp"
#include "hotgraph/types.hpp"
#include "hotgraph/value.hpp"

namespace hotgraph::ir {

struct CellValue {
  Value scalar{};
  std::int64_t offset{};  ///< Of a view, in its own elements from its buffer's start.
  Shape shape{};
  /// Thrown at whoever reads the cell, so that a disabled node may hold what cannot be evaluated.
  std::shared_ptr<const PipelineError> failure{};
};

/// The undo log of an update. Everything that changes a live plan or its instance goes through it, so that
/// an update which fails leaves no trace. What it changes must stay at its address until the update ends.
class Journal {
 public:
  /// Allocates nothing once the journal has held as many values.
  void replace(CellValue& slot, CellValue value) {
    values_.emplace_back(&slot, std::move(value));
    std::swap(values_.back().second, slot);
  }

  template <class T>
  void replace(T& slot, T value) {
    on_roll_back([&slot, old = slot]() mutable { slot = std::move(old); });
    slot = std::move(value);
  }

  /// Sets an entry of a map, or removes it.
  template <class Map>
  void put(Map& map, const typename Map::key_type& key, std::optional<typename Map::mapped_type> value) {
    const auto old = std::make_shared<typename Map::node_type>();
    on_roll_back([&map, key, old] {
      map.erase(key);
      map.insert(std::move(*old));
    });
    *old = map.extract(key);
    if (value) map.emplace(key, std::move(*value));
  }

  /// `step` must not throw.
  void on_roll_back(std::function<void()> step) { steps_.push_back(std::move(step)); }

  void commit() noexcept {
    values_.clear();
    steps_.clear();
  }

  void roll_back() noexcept {
    for (; !steps_.empty(); steps_.pop_back()) steps_.back()();
    for (; !values_.empty(); values_.pop_back()) *values_.back().first = std::move(values_.back().second);
  }

 private:
  std::vector<std::pair<CellValue*, CellValue>> values_;
  std::vector<std::function<void()>> steps_;
};

}  // namespace hotgraph::ir
