#include "compiler/jit/reflect/debug_info.hpp"

#include <fmt/core.h>

#include <utility>

#include "compiler/jit/text.hpp"
#include "runtime/support/bytes.hpp"

namespace hotgraph::jit {
namespace {

class DwarfCursor {
 public:
  explicit DwarfCursor(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] std::size_t offset() const { return offset_; }
  [[nodiscard]] bool is_done() const { return offset_ == bytes_.size(); }

  std::string_view take(std::uint64_t size) {
    const std::string_view taken = slice_at(bytes_, offset_, size);
    offset_ += size;
    return taken;
  }

  template <class T>
  T fixed() {
    return load_at<T>(take(sizeof(T)));
  }

  std::uint64_t leb128(bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = fixed<std::uint8_t>();
      value |= (byte & 0x7FU) << shift;
      if ((byte & 0x80U) != 0) continue;
      if (is_signed && (byte & 0x40U) != 0 && shift + 7 < 64) value |= ~std::uint64_t{0} << (shift + 7);
      break;
    }
    return value;
  }

  std::string_view text() {
    const std::string_view taken = take(bytes_.find('\0', offset_) - offset_);
    take(1);
    return taken;
  }

 private:
  std::string_view bytes_;
  std::size_t offset_ = 0;
};

enum class Form : std::uint8_t {
  addr = 0x01,
  block2 = 0x03,
  block4 = 0x04,
  data2 = 0x05,
  data4 = 0x06,
  data8 = 0x07,
  string = 0x08,
  block = 0x09,
  block1 = 0x0A,
  data1 = 0x0B,
  flag = 0x0C,
  sdata = 0x0D,
  udata = 0x0F,
  ref_addr = 0x10,
  ref4 = 0x13,
  sec_offset = 0x17,
  exprloc = 0x18,
  flag_present = 0x19,
};

struct Abbreviation {
  DebugEntry::Tag tag{};
  bool has_children{};
  std::vector<std::pair<DebugEntry::Attribute, Form>> attributes{};
};

std::map<std::uint64_t, Abbreviation> read_abbreviations(std::string_view section) {
  std::map<std::uint64_t, Abbreviation> abbreviations;
  DwarfCursor cursor{section};
  while (const std::uint64_t code = cursor.leb128()) {
    Abbreviation& abbreviation = abbreviations[code];
    abbreviation.tag = static_cast<DebugEntry::Tag>(cursor.leb128());
    abbreviation.has_children = cursor.fixed<std::uint8_t>() != 0;
    while (const std::uint64_t attribute = cursor.leb128()) {
      abbreviation.attributes.emplace_back(static_cast<DebugEntry::Attribute>(attribute),
                                           static_cast<Form>(cursor.leb128()));
    }
    cursor.leb128();
  }
  return abbreviations;
}

/// The only expression that matters here is a member's offset: `DW_OP_plus_uconst N`.
std::uint64_t offset_in(std::string_view expression) {
  return consume(expression, "\x23") ? DwarfCursor{expression}.leb128() : 0;
}

std::uint64_t read_form(DwarfCursor& cursor, Form form, unsigned version) {
  switch (form) {
    case Form::flag_present:
      return 1;
    case Form::flag:
    case Form::data1:
      return cursor.fixed<std::uint8_t>();
    case Form::data2:
      return cursor.fixed<std::uint16_t>();
    case Form::data4:
    case Form::ref4:
    case Form::sec_offset:
      return cursor.fixed<std::uint32_t>();
    case Form::addr:
    case Form::data8:
      return cursor.fixed<std::uint64_t>();
    case Form::ref_addr:
      return version == 2 ? cursor.fixed<std::uint64_t>() : cursor.fixed<std::uint32_t>();
    case Form::sdata:
    case Form::udata:
      return cursor.leb128(form == Form::sdata);
    case Form::block1:
      return offset_in(cursor.take(cursor.fixed<std::uint8_t>()));
    case Form::block2:
      return offset_in(cursor.take(cursor.fixed<std::uint16_t>()));
    case Form::block4:
      return offset_in(cursor.take(cursor.fixed<std::uint32_t>()));
    case Form::block:
    case Form::exprloc:
      return offset_in(cursor.take(cursor.leb128()));
    default:
      throw InputError(fmt::format("it has the unknown DWARF form {:#x}", static_cast<unsigned>(form)));
  }
}

DebugEntry read_entry(DwarfCursor& cursor, const Abbreviation& abbreviation, unsigned version) {
  using enum DebugEntry::Attribute;
  DebugEntry entry{.tag = abbreviation.tag};
  for (const auto& [attribute, form] : abbreviation.attributes) {
    if (form != Form::string) {
      entry.numbers[attribute] = static_cast<std::int64_t>(read_form(cursor, form, version));
      continue;
    }
    const std::string_view text = cursor.text();
    if (attribute == name) entry.name = text;
    if (attribute == linkage_name || attribute == mips_linkage_name) entry.symbol = text;
  }
  return entry;
}

}  // namespace

std::optional<std::int64_t> DebugEntry::number(Attribute attribute) const {
  const auto found = numbers.find(attribute);
  return found == numbers.end() ? std::nullopt : std::optional{found->second};
}

DebugInfo::DebugInfo(const DebugSections& sections) {
  const std::map<std::uint64_t, Abbreviation> abbreviations = read_abbreviations(sections.abbreviations);
  // A unit's header: its length, the version, where its abbreviations start, and the size of an address.
  DwarfCursor cursor{
      slice_at(sections.entries, 0, std::uint64_t{4} + load_at<std::uint32_t>(sections.entries))};
  cursor.take(4);
  const unsigned version = cursor.fixed<std::uint16_t>();
  if (version > 4) throw InputError(fmt::format("it is DWARF {}, and only 2 to 4 can be read", version));
  cursor.take(5);

  std::vector<DebugEntry*> parents;
  while (!cursor.is_done()) {
    const auto offset = static_cast<std::int64_t>(cursor.offset());
    const std::uint64_t code = cursor.leb128();
    if (code == 0) {
      if (!parents.empty()) parents.pop_back();
      continue;
    }
    const auto abbreviation = abbreviations.find(code);
    if (abbreviation == abbreviations.end()) throw InputError("it is damaged");
    DebugEntry& entry = entries_[offset] = read_entry(cursor, abbreviation->second, version);
    if (!parents.empty()) parents.back()->children.push_back(&entry);
    if (abbreviation->second.has_children) parents.push_back(&entry);
  }
}

const DebugEntry* DebugInfo::find_function(std::string_view symbol) const {
  for (const auto& [offset, entry] : entries_) {
    if (entry.tag == DebugEntry::Tag::subprogram &&
        (entry.symbol.empty() ? entry.name : entry.symbol) == symbol)
      return &entry;
  }
  return nullptr;
}

std::vector<const DebugEntry*> DebugInfo::variables() const {
  std::vector<const DebugEntry*> found;
  for (const auto& [offset, entry] : entries_) {
    if (entry.tag == DebugEntry::Tag::variable && !entry.symbol.empty()) found.push_back(&entry);
  }
  return found;
}

const DebugEntry* DebugInfo::type_of(const DebugEntry& entry) const {
  const auto found = entries_.find(entry.number(DebugEntry::Attribute::type).value_or(-1));
  return found == entries_.end() ? nullptr : &found->second;
}

}  // namespace hotgraph::jit
