#include "compiler/codegen/fusion_writer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/support/diagnostics.hpp"

namespace hotgraph::codegen {

FusionWriter::FusionWriter(const FusionRequest& request) : request_(request), users_(request.arrays.size()) {
  call_.scratch_bytes = sizeof(std::uint64_t);
  call_.sources.resize(request.parts.size());
  declare("u64", "mask");
  declare("FusionState*", "shared");
  declare("i64", "count");
  for (std::size_t k = 0; k < request.arrays.size(); ++k)
    declare(device_type(request.arrays[k]) + "*", fmt::format("array{}", k));
  for (const std::uint32_t array : request.optional_arrays)
    call_.optional_arguments.push_back(FusedCall::count_argument + 1 + array);

  for (std::size_t part = 0; part < request.tail_start; ++part) {
    const FusedPart& statement = request.parts[part];
    for (std::size_t k = 0; k < statement.inputs.size(); ++k) {
      if (statement.arrays[k] == FusedPart::no_array) continue;
      Users& users = users_[statement.arrays[k]];
      (statement.inputs[k].kind == Input::Kind::target ? users.writers : users.readers) |= 1U << part;
    }
  }
}

std::uint32_t FusionWriter::declare(std::string_view type, std::string_view name) {
  declarations_ += fmt::format("{}{} {}", declarations_.empty() ? "" : ", ", type, name);
  return call_.arguments++;
}

/// Where a parameter that was just asked for stands among the inputs of the part's own kernel.
std::uint32_t FusionWriter::own_input(std::size_t part, const Input& input) const {
  const std::span<const Input> own = request_.parts[part].inputs;
  const auto found = std::ranges::find_if(own, [&](const Input& other) { return is_same(input, other); });
  if (found == own.end()) internal_error("a fused part needs more than its own kernel does");
  return static_cast<std::uint32_t>(found - own.begin());
}

std::uint32_t FusionWriter::array_of(std::size_t part, const KernelWriter& kernel,
                                     std::string_view name) const {
  const auto parameter = std::ranges::find(kernel.parameters(), name, &KernelWriter::Parameter::name);
  return request_.parts[part].arrays[own_input(part, parameter->input)];
}

std::string FusionWriter::take_parameters(std::size_t part, const KernelWriter& kernel, Input::Kind counted) {
  const std::vector<std::uint32_t>& arrays = request_.parts[part].arrays;
  std::string shared;
  for (const KernelWriter::Parameter& parameter : kernel.parameters()) {
    const std::uint32_t input = own_input(part, parameter.input);
    std::uint32_t argument = FusedCall::count_argument;
    if (!arrays.empty() && arrays[input] != FusedPart::no_array) {
      argument += 1 + arrays[input];
    } else if (!arrays.empty() && parameter.input.kind == counted) {
      shared += fmt::format("  [[maybe_unused]] const i64 {} = count;\n", parameter.name);
    } else {
      argument = declare(parameter.type, parameter.name);
    }
    call_.sources[part].push_back({argument, input});
  }
  return shared;
}

std::uint64_t FusionWriter::optional_bit(std::size_t array) const {
  const std::vector<std::uint32_t>& optional = request_.optional_arrays;
  const auto found = std::ranges::find(optional, array);
  return found == optional.end() ? 0 : std::uint64_t{1} << (most_fused_parts + (found - optional.begin()));
}

std::string FusionWriter::if_stored(std::size_t array) const {
  return optional_bit(array) == 0 ? "" : fmt::format("!(mask & {:#x}ull) && ", optional_bit(array));
}

std::string FusionWriter::settle(KernelWriter& kernel) {
  return kernel.may_fault() ? fmt::format("    failure.settle({});\n", kernel.fault_arguments()) : "";
}

FusedKernel FusionWriter::finish(std::string_view body, std::uint32_t threads) {
  auto [name, source] =
      wrap_kernel("fused", declarations_, fmt::format("  release_followers();\n{}", body), threads);
  return {std::move(name), std::move(source), std::move(call_)};
}

}  // namespace hotgraph::codegen
