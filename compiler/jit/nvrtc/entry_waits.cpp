#include "compiler/jit/nvrtc/entry_waits.hpp"

#include <fmt/core.h>

#include "compiler/jit/binary/ptx_reader.hpp"
#include "compiler/jit/cache/digest.hpp"
#include "compiler/jit/link/machine_code.hpp"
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

std::string insert_waits(std::string_view ptx, const std::vector<std::size_t>& kernel_bodies) {
  std::string text;
  std::size_t done = ptx.find(header_end) + header_end.size();
  for (const std::size_t body : kernel_bodies) {
    text.append(ptx.substr(done, body - done)).append(" griddepcontrol.wait;");
    done = body;
  }
  return text.append(ptx.substr(done));
}

/// Those of the first compile that can reach the assembler.
std::vector<std::string> assembler_options(const Settings& settings) {
  std::vector<std::string> options;
  for (const std::string& option : settings.options) {
    // The wrapper's own line table would clash with that in the PTX.
    if (is_one_of(option, {"-lineinfo", "--generate-line-info"})) {
      options.emplace_back("-Xptxas=-lineinfo");
    } else if (!option.starts_with("-D") && !option.starts_with("--pre-include=")) {
      options.push_back(option);
    }
  }
  if (settings.relocatable) options.emplace_back("-rdc=true");
  return options;
}

}  // namespace

std::optional<std::string> assemble_with_waits(std::string_view ptx, const Program& program,
                                               const Settings& settings, Toolchain& toolchain) {
  if (!knows_machine_code(program.architecture) || settings.debug) return std::nullopt;
  if (!contains(ptx, header_end) || contains(ptx, ")hotgraph\"")) return std::nullopt;
  const std::vector<std::size_t> kernel_bodies = read_ptx(ptx).kernel_bodies;
  if (kernel_bodies.empty()) return std::nullopt;

  const Program again{.name = "waits.cu",
                      .source = fmt::format(wrapper, insert_waits(ptx, kernel_bodies)),
                      .options = assembler_options(settings),
                      .architecture = program.architecture,
                      .architecture_suffix = program.architecture_suffix,
                      .format = Code::Format::cubin};
  Digest digest;
  digest.add("waits").add(toolchain.nvrtc_stamp()).add(again.source).add(join(again.options, "\n"));
  const std::string key =
      digest.add(std::to_string(again.architecture)).add(again.architecture_suffix).finish();
  std::optional<DiskCache::Entry> entry = toolchain.cache().find(key);
  if (!entry || entry->size() != 1) {
    entry = DiskCache::Entry{toolchain.nvrtc().compile(again, {}).code.bytes};
    toolchain.cache().store(key, *entry);
  }
  if (entry->front().empty()) return std::nullopt;
  return std::move(entry->front());
}

}  // namespace hotgraph::jit
