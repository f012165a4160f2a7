#include "compiler/jit/reflect/globals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/jit/cache/digest.hpp"
#include "compiler/jit/compiled_unit.hpp"
#include "compiler/jit/reflect/names.hpp"
#include "compiler/jit/text.hpp"
#include "hotgraph/error.hpp"
#include "runtime/ptx/unit.hpp"
#include "runtime/support/sort_unique.hpp"

namespace hotgraph::jit {
namespace {

constexpr std::uint32_t pointer_bytes = 8;

/// The compiler numbers these, so their names say nothing about them.
bool is_literal(std::string_view symbol) {
  return symbol.starts_with('$') || symbol.starts_with("__unnamed_");
}

void add_type(Digest& digest, const TypeLayout& type) {
  digest.add(fmt::format("{} {} {} {} {} {} {}", static_cast<int>(type.kind), type.size,
                         static_cast<int>(type.element), type.count, static_cast<int>(type.pointee.kind),
                         static_cast<int>(type.pointee.element), type.pointee.size));
  for (const TypeLayout::Member& member : type.members) {
    digest.add(fmt::format("{} {} {} {}", member.name, member.offset, member.first_bit, member.bits));
    add_type(digest, *member.type);
  }
}

/// The debug information gives a function, and the pointer to a virtual table, neither a kind nor a size.
bool is_code(const TypeLayout& type) { return type.kind == TypeLayout::Kind::internal && type.size == 0; }

std::vector<std::uint32_t> find_pointers(const TypeLayout& type, bool& points_to_code) {
  if (type.kind == TypeLayout::Kind::pointer || is_code(type)) {
    points_to_code |= is_code(type) || (type.pointee.layout && is_code(*type.pointee.layout));
    return {0};
  }
  std::vector<std::uint32_t> offsets;
  for (const TypeLayout::Member& member : type.members) {
    const std::uint32_t copies = type.kind == TypeLayout::Kind::array ? type.count : 1;
    for (const std::uint32_t inner : find_pointers(*member.type, points_to_code)) {
      for (std::uint32_t k = 0; k < copies; ++k)
        offsets.push_back(member.offset + k * member.type->size + inner);
    }
  }
  return offsets;
}

class UnitGlobals {
 public:
  UnitGlobals(const CompiledUnit& unit, Globals& globals) : unit_(unit), globals_(globals) {
    const std::string& text = unit.ptx_text();
    try {
      if (!text.empty()) ptx_ = ptx::parse_unit(unit.code.name, text);
    } catch (const InputError&) {
      // It counts as machine code, which has only its fingerprint to go by.
    }
    globals.may_point_to_code |= !ptx_ || contains(text, ".callprototype") || contains(text, ".calltargets");
    if (!ptx_) return;
    for (const ptx::Declaration& variable : ptx_->variables) declarations_[variable.name] = &variable;
  }

  /// `requested` may be null.
  void add(const Symbol& symbol, const Variable* requested) {
    Global& global = globals_.all.emplace_back(Global{symbol.name, name_of(symbol.name), symbol.size});
    global.is_literal = is_literal(symbol.name);
    const auto state = unit_.state.find(symbol.name);
    global.is_state = state != unit_.state.end();
    if (!global.is_state && requested == nullptr) return;
    Digest digest;
    if (const auto found = declarations_.find(symbol.name); found != declarations_.end()) {
      if (global.is_state || !requested->type || requested->type->layout) {
        const TypeLayout* own =
            requested != nullptr && requested->type ? requested->type->layout.get() : nullptr;
        describe_type(global, *found->second, global.is_state ? state->second.get() : own, digest);
      } else {
        digest.add(requested->spelling);  // Numbers, which need no debug information.
      }
      describe_initialiser(global, *found->second, digest);
    } else {
      digest.add(unit_.fingerprint);
      global.is_untyped = true;
    }
    global.declaration = digest.finish();
  }

 private:
  static Digest& add_bytes(Digest& digest, const ptx::Declaration& variable) {
    const std::string_view bytes{reinterpret_cast<const char*>(variable.initial.data()),
                                 variable.initial.size()};
    return digest.add(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
  }

  [[nodiscard]] std::string name_of(std::string_view symbol) const {
    if (!is_literal(symbol)) return variable_name(symbol);
    Digest digest;
    const auto found = declarations_.find(symbol);
    const bool is_plain = found != declarations_.end() && found->second->relocations.empty();
    return (is_plain ? add_bytes(digest, *found->second) : digest.add(unit_.fingerprint).add(symbol))
        .finish();
  }

  void describe_type(Global& global, const ptx::Declaration& variable, const TypeLayout* layout,
                     Digest& digest) {
    if (layout != nullptr && layout->size == global.size) {
      add_type(digest, *layout);
      global.pointers = find_pointers(*layout, globals_.may_point_to_code);
      sort_unique(global.pointers);  // The members of a union overlap.
      std::erase_if(global.pointers,
                    [&](std::uint32_t offset) { return offset + pointer_bytes > global.size; });
      return;
    }
    // The debug information leaves out the static variables of functions. PTX has the type of a scalar, but
    // turns arrays and structs of C++ into bytes.
    digest.add(fmt::format("{} {}", static_cast<int>(variable.type), variable.alignment));
    const bool is_scalar = ptx::bytes_of(variable.type) == variable.bytes;
    if (!is_scalar && unit_.is_source) digest.add(unit_.fingerprint);
    global.is_untyped = variable.alignment >= pointer_bytes && variable.type != ptx::Type::f64;
  }

  void describe_initialiser(Global& global, const ptx::Declaration& variable, Digest& digest) const {
    add_bytes(digest, variable);
    for (const ptx::Relocation& address : variable.relocations) {
      digest.add(fmt::format("{} {} {}", address.offset, name_of(address.symbol), address.addend));
      if (address.shift == 0 && address.offset + pointer_bytes <= global.size)
        global.addresses.push_back(static_cast<std::uint32_t>(address.offset));
    }
  }

  const CompiledUnit& unit_;
  Globals& globals_;
  std::unique_ptr<const ptx::TranslationUnit> ptx_;
  std::map<std::string_view, const ptx::Declaration*> declarations_;
};

}  // namespace

bool Globals::has_own_symbol(const Global& global) const {
  return std::ranges::count(all, global.symbol, &Global::symbol) == 1;
}

const Global* Globals::counterpart(const Global& was, const Globals& next) const {
  const auto namesakes = [&](const Globals& in) {
    return std::ranges::count(in.all, was.name, &Global::name);
  };
  // Only their numbers tell the static variables of one name apart, and an edit can renumber them.
  if (!was.is_literal && (namesakes(*this) != 1 || namesakes(next) != 1)) return nullptr;
  const auto found = std::ranges::find_if(next.all, [&](const Global& now) {
    return now.name == was.name && now.size == was.size && next.has_own_symbol(now);
  });
  return found == next.all.end() ? nullptr : &*found;
}

Globals describe_globals(const std::vector<CompiledUnit>& units,
                         const std::map<std::string, Variable>& requested) {
  std::map<std::string_view, const Variable*> by_symbol;
  for (const auto& entry : requested) by_symbol[entry.second.symbol] = &entry.second;
  Globals globals;
  std::set<std::string_view> seen;
  for (const CompiledUnit& unit : units) {
    UnitGlobals reader{unit, globals};
    for (const Symbol& symbol : unit.symbols) {
      if (!symbol.is_variable() || !symbol.is_defined()) continue;
      // The linker makes one of a variable that several units define weakly.
      if (seen.insert(symbol.name).second || symbol.binding == Symbol::Binding::local)
        reader.add(symbol, by_symbol[symbol.name]);
    }
  }
  return globals;
}

}  // namespace hotgraph::jit
