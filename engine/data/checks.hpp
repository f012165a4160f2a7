#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/selection.hpp"
#include "engine/data/contents.hpp"
#include "engine/io/file_array.hpp"
#include "hotgraph/reports.hpp"

namespace hotgraph::data {

/// One entry of `checks`, with the present values of the params.
class BufferCheck {
 public:
  using Fetch = std::function<Array(ir::BufferId, ElementType, const ir::Selection&)>;

  /// Reads only the header of a `file`. Throws `PipelineError`.
  BufferCheck(const ir::Plan& plan, const dsl::Check& source, io::DataFiles& files);

  /// An element passes when it equals the expected value rounded to its type, or lies within
  /// `atol + rtol * |expected|` of it. A NaN passes only where one is expected.
  [[nodiscard]] CheckResult test(const Fetch& fetch) const;
  /// The files that hold the expected values, if any.
  [[nodiscard]] std::vector<std::filesystem::path> files() const {
    return file_ ? file_->files() : std::vector<std::filesystem::path>{};
  }

 private:
  struct Part {
    ir::BufferId buffer;
    ElementType type;
    ir::Selection selection;
  };

  [[nodiscard]] static Part locate(const ir::Plan& plan, const dsl::ExprPtr& reference);
  [[nodiscard]] io::FileArray open(const ir::Plan& plan, const dsl::FilePath& file,
                                   io::DataFiles& files) const;
  [[nodiscard]] Array read_file() const;
  [[nodiscard]] CheckResult compare(const Array& got, const Contents& expected) const;
  [[nodiscard]] double allowance(const Contents::Element& expected) const;

  const dsl::Check& source_;
  Part checked_;
  double rtol_;
  double atol_;
  /// One of these three is set.
  std::optional<io::FileArray> file_;
  std::optional<Part> model_;
  std::optional<Contents> expected_;
};

}  // namespace hotgraph::data
