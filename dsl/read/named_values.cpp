#include <fmt/core.h>

#include "dsl/check/dependencies.hpp"
#include "dsl/read/section.hpp"
#include "dsl/text.hpp"
#include "runtime/support/overloaded.hpp"

namespace hotgraph::dsl {
namespace {

/// Lets and buffers may use each other in any order, so all are read before any is known to be sound.
/// They are numbered together, the lets first.
class DerivedValues {
 public:
  DerivedValues(const Reader& reader, std::vector<Declared> lets, const std::vector<Declared>& buffers)
      : reader_(reader), let_count_(lets.size()), declared_(std::move(lets)) {
    declared_.insert(declared_.end(), buffers.begin(), buffers.end());
    needs_.resize(declared_.size());
    uses_.resize(declared_.size());
    for (std::size_t item = 0; item < declared_.size(); ++item) read(item);
  }

  /// Moves the sound ones into `document`.
  void store(Document& document) && {
    const DependencyOrder sorted = order_dependencies(needs_);
    for (const Cycle& cycle : sorted.cycles) report(cycle);
    flawed_.insert(flawed_.end(), sorted.closers.begin(), sorted.closers.end());
    const std::vector<bool> left_out = find_dependents(uses_, flawed_);
    for (std::size_t item = 0; item < declared_.size(); ++item) {
      Symbol& symbol = *declared_[item].symbol;
      symbol.left_out = left_out[item];
      if (symbol.left_out) continue;
      if (item < let_count_) {
        symbol.index = document.lets.size();
        document.lets.push_back(std::move(lets_[item]));
      } else {
        symbol.index = document.buffers.size();
        document.buffers.push_back(std::move(buffers_[item - let_count_]));
      }
    }
    for (const std::size_t item : sorted.order) {
      if (!left_out[item])
        document.evaluation_order.push_back({item >= let_count_, declared_[item].symbol->index});
    }
  }

 private:
  void read(std::size_t item) {
    const Declared& declared = declared_[item];
    const Reporter::Item guard{reader_.reporter, to_string(declared.symbol->kind), declared.name.text};
    if (item < let_count_) {
      lets_.push_back({declared.name, reader_.expr(*declared.definition, Use::setting)});
      collect(lets_.back().value, needs_[item]);
    } else {
      const Buffer& buffer = buffers_.emplace_back(read_buffer(reader_, declared));
      if (buffer.view) collect(buffer.view, needs_[item]);
      if (buffer.shape) collect(*buffer.shape, needs_[item]);
      const auto* file = buffer.contents ? std::get_if<FilePath>(&*buffer.contents) : nullptr;
      if (file != nullptr && file->stack) collect(file->stack, needs_[item]);
      if (buffer.contents) collect_contents(*buffer.contents, uses_[item]);
    }
    uses_[item].insert(uses_[item].end(), needs_[item].begin(), needs_[item].end());
    if (!guard.is_sound() || declared.symbol->left_out) flawed_.push_back(item);
  }

  void collect(const ExprPtr& expr, std::vector<std::size_t>& items) const {
    for (const std::string& name : expr->names) {
      const Symbol* symbol = reader_.scope.find(name);
      if (symbol == nullptr || symbol->left_out || symbol->kind == Symbol::Kind::param) continue;
      items.push_back(symbol->kind == Symbol::Kind::let ? symbol->index : let_count_ + symbol->index);
    }
  }

  void collect(const std::vector<ExprPtr>& exprs, std::vector<std::size_t>& items) const {
    for (const ExprPtr& expr : exprs) collect(expr, items);
  }

  void collect_contents(const Contents& contents, std::vector<std::size_t>& items) const {
    std::visit(Overloaded{[&](const ExprPtr& expr) { collect(expr, items); },
                          [&](const ListContents& list) { collect(list.values, items); },
                          [&](const RandomContents& random) {
                            if (random.seed) collect(random.seed, items);
                          },
                          [](const FilePath&) {}},
               contents);
  }

  void report(const Cycle& cycle) const {
    const Name& first = declared_[cycle.front()].name;
    reader_.reporter.error(
        first.position,
        fmt::format("{} {} depends on itself: {}", cycle.front() < let_count_ ? "let" : "the shape of buffer",
                    quote(first.text),
                    spell_cycle(cycle, [&](std::size_t item) { return declared_[item].name.text; })));
  }

  const Reader& reader_;
  std::size_t let_count_;
  std::vector<Declared> declared_;
  std::vector<Let> lets_;
  std::vector<Buffer> buffers_;
  Dependencies needs_;  ///< For a value or a shape.
  Dependencies uses_;   ///< For those, and for contents, which are evaluated once every shape is known.
  std::vector<std::size_t> flawed_;
};

}  // namespace

void read_named_values(const Reader& reader, const Fields& pipeline, Document& document) {
  const auto params = declare_map(reader, pipeline, "params", Symbol::Kind::param, document.names);
  auto lets = declare_map(reader, pipeline, "let", Symbol::Kind::let, document.names);
  const auto buffers = declare_map(reader, pipeline, "buffers", Symbol::Kind::buffer, document.names);
  document.params = read_params(reader, params);
  DerivedValues{reader, std::move(lets), buffers}.store(document);
}

}  // namespace hotgraph::dsl
