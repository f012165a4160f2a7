#pragma once

#include <yaml-cpp/eventhandler.h>

#include <cstddef>
#include <string>
#include <vector>

#include "dsl/yaml/scalars.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::dsl {

/// Builds a `Tree` from yaml-cpp's events. It collects the mistakes that parsing can go on after, and throws
/// `PipelineError` for the rest, which include every limit.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const SourceText& source, Diagnostics& diagnostics)
      : source_(source), diagnostics_(diagnostics) {}

  /// Null until a document is complete.
  [[nodiscard]] const TreePtr& root() const { return root_; }
  /// Where to look for the cause of a syntax error: see `ParserStop::suspect`.
  [[nodiscard]] std::size_t suspect() const;
  [[nodiscard]] std::size_t offset_of(const YAML::Mark& mark) const;

  void OnDocumentStart(const YAML::Mark& mark) override;
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override;
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override;
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override;
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override;
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override;
  void OnMapEnd() override { close(); }

 private:
  /// The size of a value with its aliases expanded.
  struct Weight {
    std::size_t values{};
    std::size_t text_bytes{};
  };
  struct Finished {
    TreePtr tree{};
    Weight weight{};
    std::size_t height{};
  };
  struct Open {
    Tree tree{};
    YAML::anchor_t anchor{};
    std::size_t offset{};
    Weight before{};
    std::size_t height{};
    TreePtr key{};  ///< Of the entry whose value comes next.
  };

  [[nodiscard]] std::size_t skip_properties(const YAML::Mark& mark);
  [[nodiscard]] bool in_brackets() const {
    return !open_.empty() && open_.back().tree.style == Tree::Style::flow;
  }
  [[nodiscard]] std::size_t enclosing_block() const;
  void check_not_split(const LocatedScalar& scalar, std::size_t start);
  void check_key_has_colon(const LocatedScalar& scalar);
  void count(Weight weight, std::size_t height, const Position& where);
  void add_leaf(Tree tree, YAML::anchor_t anchor);
  void open(Tree::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor, YAML::EmitterStyle::value style);
  void close();
  void attach(Finished value, YAML::anchor_t anchor);

  const SourceText& source_;
  Diagnostics& diagnostics_;
  std::vector<Open> open_;
  std::vector<Finished> anchors_;
  Weight total_;
  std::size_t suspect_ = 0;
  TreePtr root_;
};

}  // namespace hotgraph::dsl
