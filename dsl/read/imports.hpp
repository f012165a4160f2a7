#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "dsl/check/reporter.hpp"
#include "dsl/read_document.hpp"

namespace hotgraph::dsl {

/// Reads the files that graphs name, each once however often it is named.
class Importer {
 public:
  /// `root` is the first pipeline, whose file must not be imported again. `paths` gets each imported path.
  Importer(Reporter& reporter, std::span<const NodeKind> kinds, const Tree& root,
           std::vector<std::filesystem::path>& paths, const Bundle* bundle);

  /// Reads one file's worth of a pipeline; see `read_document`.
  [[nodiscard]] std::shared_ptr<const Document> read_pipeline(const Tree& root,
                                                              const std::filesystem::path& directory);

  /// Null, with the current item spoiled, when the file has any mistake.
  [[nodiscard]] std::shared_ptr<const Document> import(const FilePath& file);

 private:
  struct OpenFile {
    std::filesystem::path identity;
    std::filesystem::path path;
  };

  void apply_bundle(Document& document) const;
  [[nodiscard]] bool check_not_open(const FilePath& file, const std::filesystem::path& identity);
  [[nodiscard]] std::shared_ptr<const Document> read(const FilePath& file);

  Reporter& reporter_;
  std::span<const NodeKind> kinds_;
  std::vector<std::filesystem::path>& paths_;
  const Bundle* bundle_;  ///< May be null.
  std::filesystem::path first_directory_;
  std::vector<OpenFile> open_;
  std::map<std::filesystem::path, std::shared_ptr<const Document>> finished_;
};

}  // namespace hotgraph::dsl
