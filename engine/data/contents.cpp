#include "engine/data/contents.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <thread>

#include "dsl/rank_paths.hpp"
#include "engine/data/random.hpp"
#include "hotgraph/array_files.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::data {
namespace {

std::function<Contents::Element(std::int64_t)> elements_of(Array array) {
  return [array = std::move(array)](std::int64_t index) {
    return load_parts(array.type, array.bytes.data() + static_cast<std::size_t>(index) * size_of(array.type));
  };
}

}  // namespace

Contents::Element load_parts(ElementType type, const std::byte* element) {
  const ElementType part = part_type(type);
  return {load_element(part, element), is_complex(type) ? load_element(part, element + size_of(part)) : 0};
}

Contents::Contents(Array array)
    : type_(array.type),
      shape_(array.shape),
      count_(element_count(shape_)),
      at_(elements_of(std::move(array))) {}

Contents::Contents(const plan::Plan& plan, plan::ScopeId scope, const dsl::Contents& source,
                   std::string subject, Position owner, ElementType type, const Shape& shape)
    : subject_(std::move(subject)),
      type_(type),
      shape_(shape),
      count_(element_count(shape)),
      position_(std::move(owner)) {
  std::visit([&](const auto& kind) { take(plan, scope, kind); }, source);
}

void Contents::take(const plan::Plan& plan, plan::ScopeId scope, const dsl::Expr& expr) {
  position_ = expr.position;
  plan::Formula formula = plan.resolve(scope, expr);
  is_uniform_ = std::ranges::count(formula.cells, plan::Cells::index) == 0;
  at_ = [&cells = plan.cells, formula = std::move(formula)](std::int64_t index) {
    return Element{cells.evaluate(formula, formula.expr->root(), index), 0};
  };
}

void Contents::take(const plan::Plan& plan, plan::ScopeId scope, const dsl::ListContents& list) {
  position_ = list.position;
  const auto suits = [&](const Shape& given) { return given == shape_ || given == Shape{count_}; };
  const bool has_pairs =
      is_complex(type_) && !suits(list.shape) && !list.shape.empty() && list.shape.back() == 2;
  if (!suits({list.shape.begin(), list.shape.end() - (has_pairs ? 1 : 0)})) {
    fail(position_, fmt::format("the list has shape {}, but {} has shape {}", to_string(list.shape), subject_,
                                to_string(shape_)));
  }
  at_ = [&cells = plan.cells, formulas = plan.resolve(scope, list.values), has_pairs](std::int64_t index) {
    const auto value = [&](std::int64_t k) {
      const plan::Formula& formula = formulas[static_cast<std::size_t>(k)];
      return cells.evaluate(formula, formula.expr->root(), index);
    };
    return has_pairs ? Element{value(2 * index), value(2 * index + 1)} : Element{value(index), 0};
  };
}

void Contents::take(const plan::Plan& plan, plan::ScopeId scope, const dsl::RandomContents& random) {
  if (random.normal && is_integer(type_)) {
    fail(position_,
         fmt::format("'random: normal' needs a float type, but {} holds {}", subject_, to_string(type_)));
  }
  std::uint64_t seed = 0;
  if (random.seed) {
    const plan::Formula formula = plan.resolve(scope, *random.seed);
    const std::optional<std::uint64_t> natural = plan.cells.evaluate(formula).to_uint();
    seed = natural ? *natural : static_cast<std::uint64_t>(plan.cells.evaluate_int(formula));
  }
  at_ = [seed, normal = random.normal, type = type_](std::int64_t index) {
    const auto draw = [&](std::int64_t k) {
      return normal ? Value{random_normal(seed, static_cast<std::uint64_t>(k))}
                    : random_uniform(seed, static_cast<std::uint64_t>(k), type);
    };
    return is_complex(type) ? Element{draw(2 * index), draw(2 * index + 1)} : Element{draw(index), 0};
  };
}

void Contents::take(const plan::Plan& plan, plan::ScopeId /*scope*/, const dsl::FilePath& pattern) {
  // The outermost scope holds the built-in names.
  const dsl::FilePath file = dsl::for_rank(pattern, plan.cells.value(plan.find(0, "rank")).scalar);
  position_ = file.position;
  try {
    // A reference in a .npy file may be more precise than the buffer.
    const bool knows_its_type = file.path.extension() == ".npy";
    at_ = elements_of(load_array(file.path, {knows_its_type ? std::nullopt : std::optional{type_}, shape_}));
  } catch (const InputError& error) {
    fail(position_, error.message());
  }
}

void Contents::store(std::int64_t index, std::byte* element) const {
  const Element parts = at(index);
  const ElementType part = part_type(type_);
  for (std::size_t k = 0; k < (is_complex(type_) ? 2 : 1); ++k) {
    if (store_element(part, parts[k], element + k * size_of(part))) continue;
    fail(position_, fmt::format("element {} of {} would be {}, which does not fit {}", index, subject_,
                                to_string(parts[k]), to_string(type_)));
  }
}

std::vector<std::byte> Contents::store_all() const {
  constexpr std::int64_t least_share = 1 << 16;
  const std::size_t element_bytes = size_of(type_);
  std::vector<std::byte> bytes(static_cast<std::size_t>(count_) * element_bytes);
  const auto store_range = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index)
      store(index, &bytes[static_cast<std::size_t>(index) * element_bytes]);
  };
  const std::int64_t share =
      std::max(least_share, count_ / std::max(std::thread::hardware_concurrency(), 1U) + 1);
  std::vector<std::future<void>> others;
  for (std::int64_t begin = share; begin < count_; begin += share) {
    others.push_back(std::async(std::launch::async, store_range, begin, std::min(begin + share, count_)));
  }
  store_range(0, std::min(share, count_));
  for (std::future<void>& other : others) other.get();
  return bytes;
}

}  // namespace hotgraph::data
