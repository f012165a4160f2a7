// Whole data files, in the format that their first bytes suggest. What loads must be what its header
// promised.
#include <unistd.h>

#include <fstream>

#include "hotgraph/array_files.hpp"
#include "tests/fuzz/target.hpp"

namespace hotgraph::fuzz {
namespace {

const char* extension_for(const std::string& bytes) {
  if (bytes.starts_with('\x93')) return ".npy";
  if (bytes.starts_with("PK")) return ".npz";
  if (bytes.starts_with('P')) return ".pgm";
  if (bytes.starts_with('\xFF') && !bytes.starts_with("\xFF\xFE")) return ".jpg";
  if (bytes.size() > 8 && bytes[8] == '{') return ".safetensors";
  return bytes.starts_with('{') ? ".safetensors.index.json" : ".csv";
}

void read_data_file(const std::string& bytes) {
  const std::string extension = extension_for(bytes);
  const auto path =
      std::filesystem::temp_directory_path() / ("hotgraph-fuzz-" + std::to_string(getpid()) + extension);
  const char* const tensor = extension == ".npz" || extension.starts_with(".safetensors") ? "x" : "";
  std::ofstream{path, std::ios::binary} << bytes;
  ArrayLayout layout;
  // A small JPEG can rightly hold a huge image.
  if (taken([&] { layout = probe_array(path, {}, tensor); }) && element_count(*layout.shape) < 1'000'000) {
    Array array;
    if (taken([&] { array = load_array(path, {}, tensor); })) {
      require(layout.type == array.type && layout.shape == array.shape, "probing agrees with loading");
      require(array.bytes.size() == element_count(array.shape) * size_of(array.type),
              "the data fills the shape");
    }
    taken([&] { (void)load_array(path, {.type = ElementType::bf16}, tensor); });
  }
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace hotgraph::fuzz

HOTGRAPH_FUZZ_TARGET(hotgraph::fuzz::read_data_file)
