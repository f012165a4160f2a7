// Runs kernels/textures.cu on textures and surfaces of random bits. Each case is a node of one pipeline,
// which has the backends make the descriptors.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <random>
#include <tuple>

#include "hotgraph/hotgraph.hpp"
#include "tests/differential/suite.hpp"

namespace hotgraph::differential {
namespace {

constexpr std::size_t texture_threads = 256;
constexpr std::size_t words_of_texture_case = 2 * texture_threads;

class TextureCases {
 public:
  /// `size` is x first, and `keys` are those of the form. Each texel has two channels.
  void fetch(const std::string& kernel, const std::string& type, const std::vector<int>& size,
             const std::string& keys) {
    const bool gives_floats = type.starts_with('f') || keys.find("read") != std::string::npos;
    const std::string x = buffer(type, size, 2);
    add(fmt::format("{}<{}>", kernel, gives_floats ? "float4" : "uint4"),
        fmt::format("{}_{}_{}", type, fmt::join(size, "x"), keys),
        fmt::format("{{texture: {}, channels: 2, {}}}, {}, {}, in", x, keys, as_int3(size),
                    keys.find("normalized: true") != std::string::npos));
  }

  void query(const std::string& form, const std::string& function, const std::vector<int>& size) {
    add(form + "_size", function,
        fmt::format("{{{}: {}, used_by: {}}}", form, buffer("f32", size, 1), function));
  }

  /// Its texels are bytes. What the kernel stores counts as a part of its answer.
  void access(const std::string& kernel, const std::string& type, int mode, const std::vector<int>& size) {
    const std::string to = buffer("u8", size, 1);
    add(fmt::format("{}<{}, {}>", kernel, type, mode), "",
        fmt::format("{{surface: {}, channels: 1}}, {{surface: {}, channels: 1}}, {}, in",
                    buffer("u8", size, 1), to, as_int3(size)));
    stored_.emplace_back(cases_.back().name, to);
  }

  [[nodiscard]] Suite suite() const {
    return {.name = "textures",
            .trials = {{.cases = cases_}},
            .architecture = 90,
            .ask = [this](Backend backend) { return ask(backend); }};
  }

 private:
  static std::string as_int3(std::vector<int> size) {
    size.resize(3, 1);
    return fmt::format("[{}]", fmt::join(size, ", "));
  }

  std::string buffer(const std::string& type, const std::vector<int>& size, int channels) {
    std::string name = fmt::format("x{}", buffers_.size());
    buffers_.push_back(fmt::format("{}: {{type: {}, shape: [{}{}]}}", name, type,
                                   fmt::join(size.rbegin(), size.rend(), ", "), channels > 1 ? ", 2" : ""));
    return name;
  }

  void add(const std::string& kernel, const std::string& detail, const std::string& args) {
    std::string name = kernel + detail;
    std::erase(name, ' ');
    nodes_.push_back(fmt::format("{{kernel: '{}', grid: 1, block: {}, args: [{}, 'out[{}]']}}", kernel,
                                 texture_threads, args, cases_.size()));
    cases_.push_back({.name = name, .description = name, .words = words_of_texture_case});
  }

  /// Most floats get exponents that are close enough for each texel to matter in a blend.
  static void randomize(Graph& graph, const std::string& name) {
    Array array = graph.read(name);
    std::mt19937 random;
    for (std::size_t at = 0; at < array.bytes.size(); at += 4) {
      auto word = static_cast<std::uint32_t>(random());
      if (array.type == ElementType::f32 && random() % 16 != 0) word = (word & 0x83FFFFFF) | 0x3C000000;
      if (is_integer(array.type) && name != "in" && random() % 4 == 0) word = 0x80808000;
      std::memcpy(&array.bytes[at], &word, std::min<std::size_t>(4, array.bytes.size() - at));
    }
    graph.write(name, array);
  }

  [[nodiscard]] Answers ask(Backend backend) const {
    Graph graph =
        Engine{{.backend = backend}}.instantiate(Pipeline::parse(fmt::format(
            "modules: {{m: {{file: '" HOTGRAPH_SOURCE_DIR "/tests/differential/kernels/textures.cu'}}}}\n"
            "buffers: {{in: {{type: u32, shape: [{0}, 4]}}, out: {{type: u32, shape: [{1}, {0}, 4]}}, "
            "{2}}}\nnodes: [{3}]",
            texture_threads, cases_.size(), fmt::join(buffers_, ", "), fmt::join(nodes_, ", "))));
    randomize(graph, "in");
    for (std::size_t k = 0; k < buffers_.size(); ++k) randomize(graph, fmt::format("x{}", k));
    graph.launch();
    const Array out = graph.read("out");
    Answers answers;
    for (std::size_t k = 0; k < cases_.size(); ++k) {
      Words words(words_of_texture_case);
      std::memcpy(words.data(), &out.bytes[k * words.size() * sizeof words[0]],
                  words.size() * sizeof words[0]);
      for (const auto& [name, stored] : stored_) {
        if (name == cases_[k].name)
          std::ranges::copy(graph.read<std::uint8_t>(stored), std::back_inserter(words));
      }
      answers[cases_[k].name] = make_answer(std::move(words), {});
    }
    return answers;
  }

  std::vector<std::string> buffers_;
  std::vector<std::string> nodes_;
  std::vector<Case> cases_;
  std::vector<std::pair<std::string, std::string>>
      stored_;  ///< The name of a case, and of the buffer that it writes.
};

TEST(Textures, GiveTheResultsOfAGpu) {
  using Extents = std::vector<int>;
  TextureCases cases;
  const std::vector<std::pair<std::string, Extents>> kernels{
      {"line", {37}},     {"plane", {7, 5}},     {"plane", {12, 3}}, {"volume", {5, 3, 6}},
      {"lines", {11, 3}}, {"planes", {5, 6, 3}}, {"gather", {7, 5}}, {"level", {7, 5}}};
  for (const auto& [kernel, size] : kernels) {
    for (const char* filter : {"point", "linear"}) {
      for (const char* address : {"clamp", "border", "clamp, normalized: true", "border, normalized: true",
                                  "wrap, normalized: true", "mirror, normalized: true"})
        cases.fetch(kernel, "f32", size, fmt::format("filter: {}, address: {}", filter, address));
    }
    cases.fetch(kernel, "f16", size, "filter: linear");
    for (const char* type : {"u8", "i8", "u16", "i16"})
      cases.fetch(kernel, type, size, "filter: linear, read: normalized");
  }
  for (const char* kernel : {"flat", "plane", "gather"}) {
    const Extents size = kernel == std::string_view{"flat"} ? Extents{300} : Extents{19, 17};
    for (const char* type : {"u8", "i8", "u16", "i16", "u32", "i32", "f16", "f32"})
      cases.fetch(kernel, type, size, "filter: point");
    for (const char* type : {"u8", "i8", "u16", "i16"}) cases.fetch(kernel, type, size, "read: normalized");
  }
  cases.fetch("whole", "f32", {7, 5}, "filter: linear");
  // A normalized coordinate keeps more bits in a larger texture.
  for (const int extent : {2047, 8191, 8192, 8193, 16383, 32767, 32769, 65535, 65537, 131071})
    cases.fetch("line", "u8", {extent}, "filter: linear, read: normalized, normalized: true, address: wrap");
  for (const auto& [kernel, size] : std::vector<std::pair<std::string, Extents>>{{"plane", {3, 9001}},
                                                                                 {"plane", {9001, 3}},
                                                                                 {"plane", {65537, 3}},
                                                                                 {"volume", {9001, 3, 5}},
                                                                                 {"volume", {11, 2, 9001}},
                                                                                 {"lines", {16383, 2}},
                                                                                 {"lines", {16385, 2}},
                                                                                 {"planes", {16383, 2, 2}},
                                                                                 {"planes", {5, 16385, 2}}})
    cases.fetch(kernel, "u8", size, "filter: linear, read: normalized, normalized: true, address: wrap");

  cases.query("texture", "tex1Dfetch", {5});
  const std::vector<std::tuple<std::string, std::string, Extents>> geometries{
      {"1D", "line", {40}},
      {"2D", "plane", {40, 3}},
      {"3D", "volume", {40, 3, 2}},
      {"1DLayered", "lines", {40, 3}},
      {"2DLayered", "planes", {40, 3, 2}}};
  for (const auto& [name, kernel, size] : geometries) {
    cases.query("texture", "tex" + name, size);
    cases.query("surface", "surf" + name, size);
    // 0 and 1 are cudaBoundaryModeZero and cudaBoundaryModeClamp.
    for (const int mode : {0, 1}) cases.access("surface_" + kernel, "int", mode, size);
  }
  for (const char* type :
       {"char", "short", "long long", "uchar2", "char4", "short4", "int2", "int4", "longlong2"})
    cases.access("surface_plane", type, 1, {40, 3});
  expect_same_as_gpu(cases.suite());
}

}  // namespace
}  // namespace hotgraph::differential
