#include "engine/pack/pack_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/jit/cache/digest.hpp"
#include "dsl/yaml/parse.hpp"
#include "engine/io/packed_data.hpp"
#include "engine/io/zip.hpp"
#include "engine/pack/manifest.hpp"

namespace hotgraph::hgpack {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view manifest_name = "manifest.json";
constexpr std::size_t most_entries = 65'535;
constexpr std::uint64_t most_manifest_bytes = std::uint64_t{64} << 20U;
/// Of all but the data files, since it is held in memory.
constexpr std::uint64_t most_code_bytes = std::uint64_t{512} << 20U;

bool is_data(std::string_view entry) { return entry.starts_with(io::pack_data_folder); }

/// Why an archive with these entries is not taken; empty if it is.
std::string find_excess(const std::vector<io::ZipReader::Entry>& entries) {
  const auto too_large = [](std::string_view what, std::uint64_t limit) {
    return fmt::format("{} larger than the limit of {} MiB", what, limit >> 20U);
  };
  if (entries.size() > most_entries) return fmt::format("it has more than {} entries", most_entries);
  std::uint64_t all = 0, code = 0;
  for (const auto& [name, size] : entries) {
    if (name == manifest_name && size > most_manifest_bytes)
      return too_large("its manifest is", most_manifest_bytes);
    if (size > io::most_pack_bytes - all) return too_large("unpacked, it is", io::most_pack_bytes);
    all += size;
    code += is_data(name) ? 0 : size;
    const fs::path path = name;
    if (name.empty() || path.is_absolute() || std::count(path.begin(), path.end(), "..") > 0)
      return fmt::format("its entry '{}' has a name that leads outside it", io::excerpt(name, 200));
  }
  return code > most_code_bytes ? too_large("its code and pipelines are", most_code_bytes) : "";
}

}  // namespace

// The dots tell a path that starts from this folder from one that spells it out.
fs::path folder_of(const fs::path& file) { return fs::absolute(file).parent_path() / "./"; }

bool is_pack(const fs::path& file) { return file.extension() == extension || io::is_zip(file); }

std::shared_ptr<const Pack> read_pack(const fs::path& file) {
  const io::InputFile input{file};
  // Its directory and headers come on top of its entries.
  if (input.size() > io::most_pack_bytes + most_manifest_bytes)
    throw input.refusal(fmt::format("it is larger than the limit of {} MiB", io::most_pack_bytes >> 20U));
  const io::ZipReader archive{input, "a pack"};
  const std::vector<io::ZipReader::Entry>& listed = archive.entries();
  if (const std::string excess = find_excess(listed); !excess.empty()) throw input.refusal(excess);
  const auto manifest = std::ranges::find(listed, manifest_name, &io::ZipReader::Entry::name);
  if (manifest == listed.end())
    throw input.refusal("it is a zip archive, but not a pack: it has no manifest.json");
  const std::string text =
      archive.open(static_cast<std::size_t>(manifest - listed.begin()), input).read_text(manifest->size);

  jit::Digest digest;
  bool is_in_entries = false;  // Their errors name the file already.
  const auto read_entries = [&] {
    is_in_entries = true;
    Entries entries;
    for (std::size_t index = 0; index < listed.size(); ++index) {
      const auto [place, is_new] = entries.try_emplace(listed[index].name);
      if (!is_new)
        throw input.refusal(fmt::format("it has two entries '{}'", io::excerpt(place->first, 200)));
      io::InputFile entry = archive.open(index, input);
      if (is_data(place->first)) {
        io::for_each_piece(entry, [](std::span<const std::byte>) {});  // For its checksum.
      } else {
        place->second = std::make_shared<const std::string>(entry.read_text(entry.size()));
        digest.add(*place->second);
      }
    }
    input.require_unchanged();
    is_in_entries = false;
    return entries;
  };
  try {
    auto pack = std::make_shared<Pack>(read_manifest(text, read_entries));
    pack->code.file = file;
    pack->digest = digest.finish();
    return pack;
  } catch (const InputError& error) {
    if (is_in_entries) throw;
    throw input.refusal(error.message());
  }
}

std::string encode_pack(const Pack& pack, const std::map<std::string, std::string>& data) {
  Entries entries;
  const std::string manifest = write_manifest(pack, entries);
  std::vector<io::ZipItem> items{{std::string{manifest_name}, manifest, true}};
  for (const auto& [name, bytes] : entries) items.push_back({name, *bytes, true});
  // Weights hardly shrink, and are read at each start.
  for (const auto& [name, bytes] : data) items.push_back({name, bytes, false});

  std::vector<io::ZipReader::Entry> listed;
  listed.reserve(items.size());
  for (const io::ZipItem& item : items) listed.push_back({item.name, item.bytes.size()});
  if (const std::string excess = find_excess(listed); !excess.empty())
    throw InputError("cannot make the pack: " + excess);
  return io::make_zip(items);
}

dsl::Bundle bundle_of(const Pack& pack, const fs::path& file) {
  return {[&pack, file](const fs::path& path) {
            const auto found = pack.imports.find(dsl::spelling(path, folder_of(file)));
            if (found == pack.imports.end())
              throw InputError(
                  fmt::format("'{}' has no pipeline '{}'", pack.code.file, path.filename().string()));
            return dsl::parse_yaml(fmt::format("{}/{}", pack.code.file, found->first), *found->second);
          },
          [&pack, file](const fs::path& path) {
            const auto found = pack.data.find(dsl::spelling(path, folder_of(file)));
            return found == pack.data.end() ? path : file / found->second;
          },
          pack.params};
}

}  // namespace hotgraph::hgpack
