#include "compiler/jit/dependent_launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "compiler/jit/cache/digest.hpp"
#include "compiler/jit/text.hpp"
#include "runtime/ptx/unit.hpp"
#include "runtime/support/bytes.hpp"

namespace hotgraph::jit {
namespace {

// An instruction starts with 12 bits of opcode, and 4 of the predicate that guards it.
constexpr std::size_t instruction_bytes = 16;
constexpr unsigned opcode_mask = 0xFFF;
constexpr unsigned unguarded_wait = 0x782E;  // ACQBULK
constexpr unsigned operation_mask = 0x1FF;   // The other bits of an opcode tell the kinds of its operands.

// LDC, ULDC and LDCU in the forms that read constants, S2R and S2UR.
constexpr std::array harmless_reads{0xB82U, 0xAB9U, 0x7ACU, 0x919U, 0x9C3U};
constexpr std::array arithmetic{
    0x002U, 0x007U, 0x00BU, 0x00CU, 0x010U, 0x011U,  // MOV, SEL, FSETP, ISETP, IADD3, LEA
    0x012U, 0x019U, 0x01CU, 0x020U, 0x021U, 0x023U,  // LOP3, SHF, PLOP3, FMUL, FADD, FFMA
    0x024U, 0x025U, 0x031U, 0x035U, 0x036U, 0x082U,  // IMAD twice, HFMA2, HFMA2 or IADD, VIADD, UMOV
    0x08CU, 0x090U, 0x091U, 0x092U, 0x096U, 0x0A5U,  // UISETP, UIADD3, ULEA, ULOP3, UPRMT, UIMAD
};

bool is_harmless(unsigned opcode) {
  return std::ranges::count(harmless_reads, opcode) +
             std::ranges::count(arithmetic, opcode & operation_mask) >
         0;
}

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

bool waits_for_grid_dependency_first(std::string_view instructions) {
  for (std::size_t at = 0; at + instruction_bytes <= instructions.size(); at += instruction_bytes) {
    const unsigned start = load_at<std::uint16_t>(instructions, at);
    if (start == unguarded_wait) return true;
    if (!is_harmless(start & opcode_mask)) return false;
  }
  return false;
}

std::optional<std::string> assemble_for_programmatic_launch(std::string_view ptx, const Program& program,
                                                            const Settings& settings, Toolchain& toolchain) {
  if (!supports_programmatic_launch(program.architecture) || settings.debug) return std::nullopt;
  if (!contains(ptx, header_end) || contains(ptx, ")hotgraph\"")) return std::nullopt;
  std::vector<std::size_t> kernel_bodies;
  const ptx::TranslationUnit unit = ptx::parse_declarations(ptx);
  for (const ptx::Routine& routine : unit.routines) {
    if (routine.is_kernel && routine.body_offset != 0) kernel_bodies.push_back(routine.body_offset);
  }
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
