#include "compiler/jit/binary/readers.hpp"

#include <elf.h>

#include <map>
#include <optional>

#include "compiler/jit/dependent_launch.hpp"
#include "compiler/jit/text.hpp"
#include "runtime/support/bytes.hpp"

namespace hotgraph::jit {
namespace {

// NVIDIA's additions to ELF.
constexpr unsigned cuda_object = STT_LOPROC;
constexpr unsigned entry_flag = 0x10;
constexpr unsigned managed_flag = 0x4;  // STO_CUDA_MANAGED
constexpr unsigned sized_attribute = 4;
constexpr unsigned parameter_attribute = 0x17;
constexpr unsigned large_parameter_attribute = 0x45;
constexpr unsigned required_block_attribute = 0x10;
constexpr unsigned required_cluster_attribute = 0x3D;
constexpr unsigned blocks_are_clusters_attribute = 0x5B;
constexpr unsigned registers_attribute = 0x2F;
constexpr unsigned stack_attribute = 0x12;
constexpr unsigned specific_attribute = 0x09;
constexpr unsigned specific_flag = 0x800;
constexpr unsigned first_abi_with_moved_architecture = 8;

[[noreturn]] void refuse_damaged() { throw InputError("it is damaged"); }

std::string_view string_at(std::string_view table, std::uint64_t offset) {
  const std::size_t end = table.find('\0', offset);
  if (end == std::string_view::npos) refuse_damaged();
  return table.substr(offset, end - offset);
}

struct Section {
  Elf64_Shdr header;
  std::string_view name{};
  std::string_view bytes{};
};

/// Memory that starts as zeros, or with no contents at all, takes no room in the file.
bool has_contents(const Section& section) {
  return section.header.sh_type != SHT_NOBITS && section.name != ".nv.global" &&
         !contains(section.name, ".nv.shared") && !contains(section.name, ".nv.local") &&
         !section.name.starts_with(".nv.merc.nv.global") && section.name != ".nv_debug.shared";
}

std::vector<Section> read_sections(std::string_view cubin, const Elf64_Ehdr& header) {
  if (header.e_shentsize != sizeof(Elf64_Shdr) || header.e_shstrndx >= header.e_shnum) refuse_damaged();
  const std::string_view table = slice_at(cubin, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const auto names = load_at<Elf64_Shdr>(table, header.e_shstrndx * sizeof(Elf64_Shdr));
  std::vector<Section> sections;
  for (std::size_t offset = 0; offset < table.size(); offset += sizeof(Elf64_Shdr)) {
    Section section{load_at<Elf64_Shdr>(table, offset)};
    section.name = string_at(slice_at(cubin, names.sh_offset, names.sh_size), section.header.sh_name);
    if (has_contents(section))
      section.bytes = slice_at(cubin, section.header.sh_offset, section.header.sh_size);
    if (section.header.sh_link >= header.e_shnum) refuse_damaged();
    sections.push_back(section);
  }
  return sections;
}

/// The driver and the linkers follow these offsets and indices without looking.
void check_references(std::string_view cubin, const Elf64_Ehdr& header,
                      const std::vector<Section>& sections) {
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = load_at<Elf64_Phdr>(cubin, header.e_phoff + index * sizeof(Elf64_Phdr));
    static_cast<void>(slice_at(cubin, segment.p_offset, segment.p_filesz));
  }
  for (const auto& [section, name, bytes] : sections) {
    if (section.sh_type != SHT_REL && section.sh_type != SHT_RELA) continue;
    if (section.sh_info >= sections.size()) refuse_damaged();
    const std::size_t symbol_count = sections[section.sh_link].bytes.size() / sizeof(Elf64_Sym);
    const std::size_t step = section.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
    for (std::size_t offset = 0; offset < bytes.size(); offset += step) {
      const auto relocation = load_at<Elf64_Rel>(bytes, offset);
      if (ELF64_R_SYM(relocation.r_info) >= symbol_count ||
          relocation.r_offset > sections[section.sh_info].header.sh_size)
        refuse_damaged();
    }
  }
}

struct InfoAttribute {
  unsigned code;
  std::string_view value;
};

/// `.nv.info.KERNEL` and `.nv.compat` are lists of attributes: a format, a code, then two bytes of value or
/// of length.
std::vector<InfoAttribute> read_attributes(std::string_view info) {
  std::vector<InfoAttribute> attributes;
  while (!info.empty()) {
    const bool is_sized = load_at<std::uint8_t>(info) == sized_attribute;
    const std::size_t length = is_sized ? load_at<std::uint16_t>(info, 2) : 0;
    attributes.push_back(
        {load_at<std::uint8_t>(info, 1), is_sized ? slice_at(info, 4, length) : slice_at(info, 2, 2)});
    info.remove_prefix(4 + length);
  }
  return attributes;
}

RequiredShape read_required_shape(std::string_view info) {
  const auto read_size = [](std::string_view value) {
    const Dim3 size{load_at<std::uint32_t>(value), load_at<std::uint32_t>(value, 4),
                    load_at<std::uint32_t>(value, 8)};
    if (size.x == 0 || size.y == 0 || size.z == 0) refuse_damaged();
    return size;
  };
  RequiredShape required;
  for (const auto& [code, value] : read_attributes(info)) {
    if (code == required_block_attribute) required.block = read_size(value);
    if (code == required_cluster_attribute) required.cluster = read_size(value);
    if (code == blocks_are_clusters_attribute) required.grid_counts_clusters = true;
  }
  return required;
}

/// Whether the code is for one GPU alone, as that for `sm_90a` is.
bool is_architecture_specific(const Elf64_Ehdr& header, const std::vector<Section>& sections) {
  if (header.e_ident[EI_ABIVERSION] < first_abi_with_moved_architecture)
    return (header.e_flags & specific_flag) != 0;
  const auto compat = std::ranges::find(sections, std::string_view{".nv.compat"}, &Section::name);
  return compat != sections.end() &&
         std::ranges::any_of(read_attributes(compat->bytes), [](const InfoAttribute& attribute) {
           return attribute.code == specific_attribute && load_at<std::uint8_t>(attribute.value) != 0;
         });
}

std::vector<Parameter> read_parameters(std::string_view info) {
  std::map<std::uint16_t, Parameter> by_ordinal;
  for (const auto& [code, value] : read_attributes(info)) {
    if (code != parameter_attribute && code != large_parameter_attribute) continue;
    const auto packed = load_at<std::uint32_t>(value, 8);
    const std::uint32_t size = code == parameter_attribute ? packed >> 18U : packed & 0xFFFFU;
    by_ordinal[load_at<std::uint16_t>(value, 4)] = raw_parameter(load_at<std::uint16_t>(value, 6), size);
  }
  std::vector<Parameter> parameters;
  for (const auto& [ordinal, parameter] : by_ordinal) {
    const bool overlaps =
        !parameters.empty() && parameter.offset < parameters.back().offset + parameters.back().size;
    if (ordinal != parameters.size() || overlaps) refuse_damaged();
    parameters.push_back(parameter);
  }
  return parameters;
}

std::optional<Symbol::Kind> kind_of(const Elf64_Sym& entry, std::string_view section) {
  const unsigned type = ELF64_ST_TYPE(entry.st_info);
  if (type == STT_FUNC)
    return (entry.st_other & entry_flag) != 0 ? Symbol::Kind::kernel : Symbol::Kind::function;
  if (type != STT_OBJECT && type != cuda_object) return std::nullopt;
  if (section == ".nv.constant3") return Symbol::Kind::constant;
  // Dynamic shared memory is undefined too, but has no size.
  const bool is_needed = entry.st_shndx == SHN_UNDEF && entry.st_size > 0;
  if (is_needed || section.starts_with(".nv.global")) return Symbol::Kind::global;
  return std::nullopt;
}

Symbol::Binding binding_of(const Elf64_Sym& entry) {
  if (entry.st_shndx == SHN_UNDEF) return Symbol::Binding::undefined;
  if (ELF64_ST_BIND(entry.st_info) == STB_LOCAL) return Symbol::Binding::local;
  return ELF64_ST_BIND(entry.st_info) == STB_WEAK ? Symbol::Binding::weak : Symbol::Binding::strong;
}

std::vector<Symbol> read_symbols(const std::vector<Section>& sections) {
  const auto table = std::ranges::find_if(
      sections, [](const Section& section) { return section.header.sh_type == SHT_SYMTAB; });
  if (table == sections.end()) refuse_damaged();
  std::vector<Symbol> symbols;
  for (std::size_t offset = 0; offset < table->bytes.size(); offset += sizeof(Elf64_Sym)) {
    const auto entry = load_at<Elf64_Sym>(table->bytes, offset);
    const std::string name{string_at(sections[table->header.sh_link].bytes, entry.st_name)};
    if (entry.st_shndx >= SHN_LORESERVE) continue;
    if (entry.st_shndx >= sections.size()) refuse_damaged();
    const std::optional<Symbol::Kind> kind = kind_of(entry, sections[entry.st_shndx].name);
    const bool is_optional = entry.st_shndx == SHN_UNDEF && ELF64_ST_BIND(entry.st_info) == STB_WEAK;
    if (!kind || is_optional) continue;

    Symbol symbol{name, *kind, binding_of(entry), static_cast<std::uint32_t>(entry.st_size)};
    symbol.is_managed = (entry.st_other & managed_flag) != 0;
    if (symbol.kind == Symbol::Kind::kernel && symbol.is_defined()) {
      const std::string info_name = ".nv.info." + name;
      const auto info = std::ranges::find(sections, std::string_view{info_name}, &Section::name);
      if (info == sections.end()) refuse_damaged();
      symbol.parameters = read_parameters(info->bytes);
      symbol.required = read_required_shape(info->bytes);
      symbol.allows_programmatic_launch =
          entry.st_value == 0 && waits_for_grid_dependency_first(sections[entry.st_shndx].bytes);
    }
    symbols.push_back(std::move(symbol));
  }
  return symbols;
}

}  // namespace

CodeContents read_cubin(std::string_view cubin) {
  if (!cubin.starts_with(ELFMAG)) throw InputError("it is not a cubin");
  const auto header = load_at<Elf64_Ehdr>(cubin);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_CUDA)
    throw InputError("it is an ELF file, but not one of 64-bit CUDA code");
  const std::vector<Section> sections = read_sections(cubin, header);
  check_references(cubin, header, sections);
  const unsigned shift = header.e_ident[EI_ABIVERSION] >= first_abi_with_moved_architecture ? 8 : 0;
  return {.architecture = {static_cast<int>((header.e_flags >> shift) & 0xFFU),
                           is_architecture_specific(header, sections) ? Architecture::Scope::specific
                                                                      : Architecture::Scope::general},
          .is_relocatable = header.e_type == ET_REL,
          .symbols = read_symbols(sections)};
}

MachineCode read_machine_code(std::string_view cubin, std::string_view kernel) {
  const std::vector<Section> sections = read_sections(cubin, load_at<Elf64_Ehdr>(cubin));
  const auto section = [&](std::string_view name) {
    const auto found = std::ranges::find(sections, name, &Section::name);
    if (found == sections.end()) refuse_damaged();
    return *found;
  };
  const Section text = section(".text." + std::string{kernel});
  MachineCode code{text.bytes};
  // These attributes hold the function's place in the symbol table, and then a number.
  const std::uint32_t symbol = text.header.sh_info & 0xFFFFFFU;
  for (const auto& [attribute, value] : read_attributes(section(".nv.info").bytes)) {
    if (value.size() != 8 || load_at<std::uint32_t>(value) != symbol) continue;
    if (attribute == registers_attribute) code.registers = load_at<std::uint32_t>(value, 4);
    if (attribute == stack_attribute) code.stack_bytes = load_at<std::uint32_t>(value, 4);
  }
  return code;
}

}  // namespace hotgraph::jit
