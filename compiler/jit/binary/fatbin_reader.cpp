#include "compiler/jit/binary/readers.hpp"

#include <fmt/core.h>
#include <lz4.h>
#include <zstd.h>

#include <optional>
#include <tuple>
#include <vector>

#include "compiler/jit/architecture.hpp"
#include "compiler/jit/text.hpp"
#include "runtime/support/bytes.hpp"

namespace hotgraph::jit {
namespace {

struct FileHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_size;
  std::uint64_t members_size;
};

struct MemberHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_size;
  std::uint64_t padded_size;
  std::uint32_t packed_size;
  std::uint32_t options_offset;
  std::uint32_t code_version;
  std::uint32_t architecture;
  std::uint32_t name_offset;
  std::uint32_t name_size;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t unpacked_size;
};

constexpr std::uint32_t fatbin_magic = 0xBA55ED50;
constexpr std::uint16_t ptx_kind = 1;
constexpr std::uint16_t cubin_kind = 2;
constexpr std::uint64_t lz4_flag = 0x2000;
constexpr std::uint64_t zstd_flag = 0x8000;
constexpr std::uint64_t one_gpu_flag = 0x100000;
constexpr std::uint64_t family_flag = 0x200000;
constexpr std::uint64_t largest_member = std::uint64_t{1} << 30U;

struct Member {
  MemberHeader header;
  std::string_view bytes;

  [[nodiscard]] bool is_cubin() const { return header.kind == cubin_kind; }
  [[nodiscard]] Architecture architecture() const {
    using enum Architecture::Scope;
    return {static_cast<int>(header.architecture), (header.flags & one_gpu_flag) != 0  ? specific
                                                   : (header.flags & family_flag) != 0 ? family
                                                                                       : general};
  }
  [[nodiscard]] bool runs_on(int gpu) const {
    return is_cubin() ? architecture().cubin_runs_on(gpu) : architecture().ptx_runs_on(gpu);
  }
};

std::vector<Member> read_members(std::string_view fatbin) {
  if (fatbin.size() < sizeof(FileHeader) || load_at<FileHeader>(fatbin).magic != fatbin_magic)
    throw InputError("it is not a fatbin");
  const auto file = load_at<FileHeader>(fatbin);
  std::vector<Member> members;
  for (std::string_view rest = slice_at(fatbin, file.header_size, file.members_size); !rest.empty();) {
    const auto header = load_at<MemberHeader>(rest);
    if (header.header_size < sizeof header) throw InputError("it is damaged");
    const std::string_view bytes = slice_at(rest, header.header_size, header.padded_size);
    if (header.kind == ptx_kind || header.kind == cubin_kind) members.push_back({header, bytes});
    rest.remove_prefix(header.header_size + bytes.size());
  }
  return members;
}

std::string unpack(const Member& member) {
  const MemberHeader& header = member.header;
  if ((header.flags & (lz4_flag | zstd_flag)) == 0) return std::string{member.bytes};
  const std::string_view packed = slice_at(member.bytes, 0, header.packed_size);
  if (std::max<std::uint64_t>(header.unpacked_size, packed.size()) > largest_member)
    throw InputError("it is damaged");

  std::string bytes(header.unpacked_size, '\0');
  const std::size_t size = (header.flags & zstd_flag) != 0
                               ? ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size())
                               : static_cast<std::size_t>(LZ4_decompress_safe(
                                     packed.data(), bytes.data(), static_cast<int>(packed.size()),
                                     static_cast<int>(bytes.size())));
  // Both report a failure as a negative size.
  if (size > bytes.size()) throw InputError("it is damaged");
  bytes.resize(size);
  return bytes;
}

}  // namespace

Code unpack_fatbin(std::string_view fatbin, int architecture) {
  const auto rank = [](const Member& member) {
    return std::tuple{member.is_cubin(), member.architecture().number, member.architecture().scope};
  };
  std::optional<Member> best;
  std::vector<std::string> held;
  for (const Member& member : read_members(fatbin)) {
    held.push_back(fmt::format("{}_{}", member.is_cubin() ? "sm" : "compute", member.architecture().text()));
    if (member.runs_on(architecture) && (!best || rank(member) > rank(*best))) best = member;
  }
  if (!best) {
    throw InputError(fmt::format("it has no code for sm_{}; it holds {}", architecture,
                                 held.empty() ? "no cubin and no PTX" : join(held, ", ")));
  }
  return {.format = best->is_cubin() ? Code::Format::cubin : Code::Format::ptx, .bytes = unpack(*best)};
}

}  // namespace hotgraph::jit
