#include "compiler/jit/reflect/kernel_effects.hpp"

#include "compiler/effects/stored.hpp"
#include "compiler/jit/cache/digest.hpp"

namespace hotgraph::jit {

void add_effects(CompiledModule& module, const std::vector<Unit>& units, DiskCache& cache) {
  Digest digest;
  digest.add("effects").add(effects::version);
  std::vector<std::string_view> texts;
  for (const Unit& unit : units) {
    const std::string& ptx = unit.code.format == Code::Format::ptx ? unit.code.bytes : unit.ptx;
    if (!ptx.empty()) digest.add(texts.emplace_back(ptx));
  }
  std::vector<std::string> symbols;
  for (const auto& kernel : module.kernels) digest.add(symbols.emplace_back(kernel.second.symbol));
  if (texts.empty() || symbols.empty()) return;

  const std::string key = digest.finish();
  DiskCache::Entry entry = cache.find(key).value_or(DiskCache::Entry{});
  if (entry.size() != symbols.size()) {
    entry.clear();
    for (const auto& found : effects::analyse(texts, symbols)) entry.push_back(effects::to_text(found));
    cache.store(key, entry);
  }
  auto text = entry.begin();
  for (auto& kernel : module.kernels) {
    std::optional<effects::Effects> found = effects::from_text(*text++);
    if (!found) continue;
    // The source's text may have passed the variable off as a constant, or as a library's.
    module.has_state |= found->writes_variables;
    kernel.second.effects = std::make_shared<const effects::Effects>(std::move(*found));
  }
}

}  // namespace hotgraph::jit
