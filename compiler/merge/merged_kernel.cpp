#include "compiler/merge/merged_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "compiler/jit/binary/readers.hpp"
#include "runtime/support/bytes.hpp"

namespace hotgraph::merge {
namespace {

using Kind = MergedLaunch::Kind;

constexpr std::string_view axis_names = "xyz";

class KernelText {
 public:
  KernelText(const MergedLaunch& merged, const runtime::DeviceLimits& limits)
      : merged_(merged), limits_(limits) {}

  std::string write() && {
    write_declarations();
    line(".reg .pred %hg_p;\n.reg .b32 %hg_kind, %hg_a, %hg_b, {};\n.reg .b64 %hg_address;", hole::decision);
    line(".reg .b{} %hg_record, %hg_last;", 64);
    if (merged_.is_guarded) write_guard();
    find_first_record();
    if (is_chain_) line("HG_STEP:\n.pragma \"nounroll\";");
    line("ld{}.u32 %hg_kind, [%hg_record];", space_);
    if (merged_.kinds.size() > 1 || merged_.kinds.front().steps > 1)
      line("setp.eq.u32 %hg_p, %hg_kind, 0;\n@%hg_p bra.uni HG_DONE;");
    dispatch(0, merged_.kinds.size());
    line("HG_DONE:");
    if (is_chain_) {
      // Not `bar.sync`: the threads of a warp may come here at different times.
      if (merged_.has_barriers) line("barrier.sync 1;");
      line(
          "add.u{0} %hg_record, %hg_record, {1};\nsetp.ne.u{0} %hg_p, %hg_record, %hg_last;\n@%hg_p bra.uni "
          "HG_STEP;",
          64, merged_.record_bytes);
    }
    if (merged_.is_guarded) {
      line("setp.eq.u32 %hg_p, {}, 0;\nld.param.u32 %hg_a, [hg_table+{}];", hole::decision,
           MergedLaunch::guard_number_offset);
      line("add.u32 %hg_a, %hg_a, 1;\n@%hg_p st.global.u32 [%hg_address], %hg_a;");
    }
    line("ret;\n}}");
    return std::move(text_);
  }

 private:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
  }

  void write_declarations() {
    std::map<std::string, std::string> definitions;
    std::uint32_t shared_alignment = 0;
    std::uint32_t registers = 0;
    for (const Kind& kind : merged_.kinds) {
      text_ = std::max(text_, kind.kernel->header);
      definitions.insert(kind.kernel->definitions.begin(), kind.kernel->definitions.end());
      shared_alignment = std::max(shared_alignment, kind.kernel->shared_alignment);
      registers = std::max(registers, kind.kernel->registers);
    }
    for (const auto& [name, definition] : definitions) line("{}", definition);
    if (shared_alignment != 0) line(".extern .shared .align {} .b8 {}[];", shared_alignment, hole::arena);
    line(".visible .entry {}(.param .align 16 .b8 hg_table[{}])", MergedLaunch::symbol,
         merged_.table_bytes());
    line(".maxntid {}, {}, {}", merged_.block.x, merged_.block.y, merged_.block.z);
    // The assembler would otherwise spend registers on what it can move out of the loop.
    constexpr std::uint64_t most_resident_blocks = 16;
    if (merged_.fills_device)
      line(".minnctapersm {}", std::clamp<std::uint64_t>(resident_threads(registers, limits_) /
                                                             align_up(merged_.block.volume(), 32),
                                                         1, most_resident_blocks));
    line("{{");
  }

  void write_guard() {
    line("ld.param.u64 %hg_address, [hg_table+{}];\ncvta.to.global.u64 %hg_address, %hg_address;",
         MergedLaunch::guard_word_offset);
    line("ld.param.u32 %hg_a, [hg_table+{}];\nld.volatile.global.u32 %hg_b, [%hg_address];",
         MergedLaunch::guard_number_offset);
    line("setp.ge.u32 %hg_p, %hg_a, %hg_b;\n@%hg_p ret;\nmov.b32 {}, 1;", hole::decision);
  }

  void find_first_record() {
    const std::uint32_t lane_bytes = merged_.lane_length * merged_.record_bytes;
    line("mov.u64 %hg_record, hg_table;\nadd.u64 %hg_record, %hg_record, {};", merged_.first_record);
    if (merged_.lanes.size() > 1)
      line("mov.u32 %hg_a, %ctaid.z;\nmad.wide.u32 %hg_record, %hg_a, {}, %hg_record;", lane_bytes);
    line("add.u64 %hg_last, %hg_record, {};", lane_bytes);
  }

  /// A binary search among the kinds from `first` to `end`.
  void dispatch(std::size_t first, std::size_t end) {
    if (end - first == 1) return write_kind(merged_.kinds[first]);
    const std::size_t middle = (first + end) / 2;
    line("setp.gt.u32 %hg_p, %hg_kind, {0};\n@%hg_p bra.uni HG_FROM_{0};", middle);
    dispatch(first, middle);
    line("HG_FROM_{}:", middle);
    dispatch(middle, end);
  }

  [[nodiscard]] std::string load_of(MergedLaunch::Field field) const {
    return field.is_shared ? "ld.param" : "ld" + space_;
  }
  [[nodiscard]] static std::string place_of(MergedLaunch::Field field) {
    return fmt::format("{}+{}", field.is_shared ? "hg_table" : "%hg_record", field.offset);
  }

  /// Gives a special register's value a register of ours, and returns that.
  std::string replace(Renames& renames, std::string_view special, std::size_t axis) {
    std::string name = fmt::format("%hg_{}_{}", special, axis_names[axis]);
    line(".reg .b32 {};", name);
    return renames[fmt::format("%{}.{}", special, axis_names[axis])] = std::move(name);
  }

  /// Sizes come from the table even where they are known, lest the assembler compute with them more exactly
  /// than the GPU would.
  std::string load_size(const Kind& kind, Renames& renames, std::string_view special, std::size_t axis) {
    const MergedLaunch::Field field =
        kind.fields[kind.kernel->parameters.size() + (special == "ntid" ? 3 : 0) + axis];
    std::string name = replace(renames, special, axis);
    line("{}.u32 {}, [{}];", load_of(field), name, place_of(field));
    return name;
  }

  void find_block(const Kind& kind, Renames& renames) {
    const bool has_lanes = merged_.lanes.size() > 1;
    if (has_lanes) {
      line("mov.u32 {}, 0;", replace(renames, "ctaid", 2));
      load_size(kind, renames, "nctaid", 2);
    }
    for (std::size_t axis = 0; !merged_.has_one_grid && axis < (has_lanes ? 2 : 3); ++axis) {
      line("mov.u32 %hg_a, %ctaid.{};\nsetp.ge.u32 %hg_p, %hg_a, {};", axis_names[axis],
           load_size(kind, renames, "nctaid", axis));
      line("@%hg_p bra.uni {};", hole::end);
    }
  }

  /// The merged block has one axis, and warps of the same threads as the kind's own block.
  void find_thread(const Kind& kind, Renames& renames) {
    const Dim3 block = kind.block;
    line("mov.u32 %hg_a, %tid.x;");
    if (block.volume() < merged_.block.x)
      line("setp.ge.u32 %hg_p, %hg_a, {};\n@%hg_p bra {};", block.volume(), hole::end);
    for (std::size_t axis = 0; axis < 3; ++axis) load_size(kind, renames, "ntid", axis);
    if (block.x == block.volume()) return;
    line("rem.u32 {}, %hg_a, {};", replace(renames, "tid", 0), block.x);
    line("div.u32 %hg_b, %hg_a, {};\nrem.u32 {}, %hg_b, {};", block.x, replace(renames, "tid", 1), block.y);
    line("div.u32 {}, %hg_b, {};", replace(renames, "tid", 2), block.y);
  }

  void write_kind(const Kind& kind) {
    // Threads that have ended do not count at a barrier, but those that wait for the next step would.
    const bool counts_threads = is_chain_ && kind.block.volume() < merged_.block.volume();
    // The read-only cache would not see what an earlier step has written.
    Renames renames{{hole::read_only_load, is_chain_ ? "ld.global" : "ld.global.nc"},
                    {hole::barrier, counts_threads ? fmt::format("0, {}", kind.block.volume()) : "0"}};
    for (std::size_t k = 0; k < kind.kernel->parameters.size(); ++k) {
      renames[hole::load(k)] = load_of(kind.fields[k]);
      renames[hole::address(k)] = place_of(kind.fields[k]);
    }
    line("{{");
    find_block(kind, renames);
    if (!merged_.has_one_block_size) find_thread(kind, renames);
    line("{}\n{}:", rename(kind.kernel->body, renames), hole::end);
    line("{};\n}}", is_chain_ || merged_.is_guarded ? "bra HG_DONE" : "ret");
  }

  const MergedLaunch& merged_;
  const runtime::DeviceLimits& limits_;
  const bool is_chain_ = merged_.lane_length > 1;
  const std::string space_ = ".param";
  std::string text_;
};

}  // namespace

std::uint32_t resident_threads(std::uint32_t registers, const runtime::DeviceLimits& limits) {
  constexpr std::uint32_t register_file = 65536;
  return std::min(limits.threads_per_multiprocessor, register_file / align_up(std::max(registers, 1U), 8));
}

std::string write_merged_kernel(const MergedLaunch& merged, const runtime::DeviceLimits& limits) {
  return KernelText{merged, limits}.write();
}

std::optional<std::string> assemble_merged(MergedLaunch& merged, const Assembler& assembler,
                                           const runtime::DeviceLimits& limits) {
  std::optional<runtime::Image> image = assembler.run(write_merged_kernel(merged, limits), {});
  if (!image) return "the merged kernel does not assemble";
  merged.image = std::move(*image);
  if (assembler.is_interpreted) return std::nullopt;
  std::uint32_t stack_bytes = 0;
  for (const Kind& kind : merged.kinds) stack_bytes += align_up(kind.kernel->stack_bytes, 16);
  const jit::MachineCode code = jit::read_machine_code(merged.image.bytes, MergedLaunch::symbol);
  if (code.stack_bytes > stack_bytes) return "the merged kernel would spill registers";
  return std::nullopt;
}

}  // namespace hotgraph::merge
