#include "compiler/jit/architecture.hpp"

#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

/// Tegra's GPUs, which stand apart from the others of their generation.
bool is_integrated(int number) {
  return number == 53 || number == 62 || number == 72 || number == 87 || number == 101;
}

bool is_later_in_generation(int built_for, int device) {
  return built_for / 10 == device / 10 && built_for <= device;
}

}  // namespace

std::string_view Architecture::suffix() const {
  return scope == Scope::specific ? "a" : scope == Scope::family ? "f" : "";
}

std::string Architecture::text() const { return std::to_string(number).append(suffix()); }

bool Architecture::ptx_runs_on(int device) const {
  return scope == Scope::general ? number <= device : cubin_runs_on(device);
}

bool Architecture::cubin_runs_on(int device) const {
  if (number == device) return true;
  return scope != Scope::specific && !is_integrated(number) &&
         (scope == Scope::general || !is_integrated(device)) && is_later_in_generation(number, device);
}

std::optional<Architecture> parse_architecture(std::string_view text) {
  if (!consume(text, "sm_") && !consume(text, "compute_")) return std::nullopt;
  const std::optional<std::uint32_t> number = leading_number(text);
  if (!number || *number > 9999) return std::nullopt;
  text.remove_prefix(std::min(text.find_first_not_of("0123456789"), text.size()));
  if (!is_one_of(text, {"", "a", "f"})) return std::nullopt;
  using enum Architecture::Scope;
  return Architecture{static_cast<int>(*number), text == "a" ? specific : text == "f" ? family : general};
}

}  // namespace hotgraph::jit
