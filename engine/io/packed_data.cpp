#include "engine/io/packed_data.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "engine/io/zip.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::io {
namespace {

int copy_to_memory(InputFile from) {
  const int descriptor = memfd_create("packed data", MFD_CLOEXEC);
  if (descriptor < 0) throw InputError(std::generic_category().message(errno));
  try {
    for_each_piece(from, [&](std::span<const std::byte> piece) {
      if (write(descriptor, piece.data(), piece.size()) != std::ssize(piece))
        throw InputError("it does not fit in memory");
    });
  } catch (...) {
    close(descriptor);
    throw;
  }
  return descriptor;
}

}  // namespace

std::optional<int> unpack_data_file(const std::filesystem::path& path) {
  std::filesystem::path pack = path;
  while (pack.has_relative_path() && !is_file(pack)) pack = pack.parent_path();
  const std::string name = path.lexically_relative(pack);
  if (!name.starts_with(pack_data_folder) || !is_file(pack)) return std::nullopt;
  const InputFile file{pack};
  const ZipReader archive{file, "a pack"};
  const auto entry = std::ranges::find(archive.entries(), name, &ZipReader::Entry::name);
  if (entry == archive.entries().end() || entry->size > most_pack_bytes)
    throw InputError(
        "the pack has no such file; if it was replaced, reload it, and if other params need this shard, pack "
        "them with --over");
  return copy_to_memory(archive.open(static_cast<std::size_t>(entry - archive.entries().begin()), file));
}

}  // namespace hotgraph::io
