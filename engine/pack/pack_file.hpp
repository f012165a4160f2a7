#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "compiler/jit/packed_code.hpp"
#include "dsl/read_document.hpp"

// A pack is stored data, which every later release must open. docs/internals/packs.md has its format.

namespace hotgraph::hgpack {

/// All of a pack but the bytes of its data files. The keys of `imports` and `data` are paths as the pipelines
/// spell them, from the first one's folder. They are looked up, and never opened.
struct Pack {
  std::string name{};  ///< Of the pipeline's file.
  jit::Blob pipeline{};
  std::map<std::string, jit::Blob> imports{};
  std::map<std::string, std::string> data{};  ///< The entry of each.
  std::map<std::string, Value> params{};
  jit::PackedCode code{};
  std::string digest{};  ///< Of all that was read, for comparing ranks.
};

inline constexpr const char* extension = ".hgpack";

/// By its name or by its first bytes.
[[nodiscard]] bool is_pack(const std::filesystem::path& file);

/// Reads and verifies all of it, and does not keep it open. Throws `InputError`.
[[nodiscard]] std::shared_ptr<const Pack> read_pack(const std::filesystem::path& file);

/// The archive's bytes. `data` has those of each entry that is a data file. Throws `InputError` past a limit.
[[nodiscard]] std::string encode_pack(const Pack& pack, const std::map<std::string, std::string>& data);

/// For reading the pipelines of the pack at `file`, which is absolute. `pack` must outlive it.
[[nodiscard]] dsl::Bundle bundle_of(const Pack& pack, const std::filesystem::path& file);

/// The folder in which to read a pipeline that is being packed, or a pack's.
[[nodiscard]] std::filesystem::path folder_of(const std::filesystem::path& file);

}  // namespace hotgraph::hgpack
