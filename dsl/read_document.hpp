#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "dsl/model/document.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::dsl {

/// Reads and checks a pipeline, with the files that it imports; paths in it are relative to `directory`.
/// Every mistake goes to `diagnostics`. The result is never null and always consistent: whatever is wrong is
/// left out, and so, silently, is whatever uses that, so that the compiler can go on to find mistakes in the
/// rest. `imports` gets the path of each imported file, whether it could be read or not.
[[nodiscard]] std::shared_ptr<const Document> read_document(std::span<const NodeKind> kinds, const Tree& root,
                                                            const std::filesystem::path& directory,
                                                            Diagnostics& diagnostics,
                                                            std::vector<std::filesystem::path>& imports);

}  // namespace hotgraph::dsl
