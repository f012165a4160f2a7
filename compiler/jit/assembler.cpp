#include "compiler/jit/assembler.hpp"

#include <fmt/core.h>

#include "compiler/jit/cache/digest.hpp"
#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

constexpr std::string_view header_end = ".address_size 64\n";

// nvJitLink and cuLink assemble PTX as relocatable code, which can take twice the registers. NVRTC gives the
// code that it gave the first time, but reads only C++. So the PTX stands in an asm statement, between the
// end of one empty function and the start of another.
constexpr const char* wrapper = R"text(static __global__ void __hotgraph_before() {{
  asm volatile(R"hotgraph(ret; }}
{}
.func __hotgraph_after() {{)hotgraph");
}})text";

}  // namespace

std::vector<std::string> assembler_options(const std::vector<std::string>& options) {
  std::vector<std::string> kept;
  for (const std::string& option : options) {
    // The wrapper's own line table would clash with that in the PTX.
    if (is_one_of(option, {"-lineinfo", "--generate-line-info"})) {
      kept.emplace_back("-Xptxas=-lineinfo");
    } else if (!option.starts_with("-D") && !option.starts_with("--pre-include=")) {
      kept.push_back(option);
    }
  }
  return kept;
}

std::vector<std::string> assembler_options(const Settings& settings) {
  std::vector<std::string> options = assembler_options(settings.options);
  if (settings.relocatable) options.emplace_back("-rdc=true");
  return options;
}

std::optional<Program> assembly_program(std::string_view ptx, const Program& like) {
  if (!contains(ptx, header_end) || contains(ptx, ")hotgraph\"")) return std::nullopt;
  return Program{.name = "assembled.cu",
                 .source = fmt::format(wrapper, ptx.substr(ptx.find(header_end) + header_end.size())),
                 .options = like.options,
                 .architecture = like.architecture,
                 .architecture_suffix = like.architecture_suffix,
                 .format = Code::Format::cubin};
}

std::optional<std::string> assemble_ptx(std::string_view ptx, const Program& like, Toolchain& toolchain) {
  const std::optional<Program> assembly = assembly_program(ptx, like);
  if (!assembly) return std::nullopt;
  const Program& program = *assembly;
  Digest digest;
  digest.add("assembled").add(toolchain.nvrtc_stamp()).add(program.source).add(join(program.options, "\n"));
  const std::string key =
      digest.add(std::to_string(program.architecture)).add(program.architecture_suffix).finish();
  std::optional<DiskCache::Entry> entry = toolchain.cache().find(key);
  if (!entry || entry->size() != 1) {
    Code code = toolchain.nvrtc().compile(program, {}).code;
    entry = DiskCache::Entry{code.format == Code::Format::cubin ? std::move(code.bytes) : ""};
    toolchain.cache().store(key, *entry);
  }
  if (entry->front().empty()) return std::nullopt;
  return std::move(entry->front());
}

}  // namespace hotgraph::jit
