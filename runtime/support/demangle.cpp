#include "runtime/support/demangle.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace hotgraph {

std::string demangle(std::string_view symbol) {
  const std::string name{symbol};
  // The demangler takes a plain `f` for the type `float`.
  const std::unique_ptr<char, void (*)(void*)> text{
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr,
      std::free};
  return text ? text.get() : name;
}

ReadableName readable_name(std::string_view symbol) {
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  std::string text = demangle(symbol);
  for (std::size_t at = 0; (at = text.find(anonymous, at)) != std::string::npos;)
    text.erase(at, anonymous.size());
  if (text.starts_with("void ")) text.erase(0, 5);
  if (!text.ends_with(')')) return {text, {}};
  std::size_t open = text.size() - 1;
  for (int depth = 1; depth > 0 && open > 0;) {
    --open;
    depth += static_cast<int>(text[open] == ')') - static_cast<int>(text[open] == '(');
  }
  return {text.substr(0, open), text.substr(open)};
}

std::string variable_name(std::string_view symbol) {
  std::string name = readable_name(symbol).id;
  if (name.starts_with("_INTERNAL_")) name.erase(0, name.find("::"));
  return name.starts_with("::") ? name.substr(2) : name;
}

}  // namespace hotgraph
