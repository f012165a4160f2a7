#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/codegen/fused_kernel.hpp"
#include "compiler/codegen/kernel_writer.hpp"

namespace hotgraph::codegen {

/// What the writers of fused kernels share: the parameters, and which parts use each array.
class FusionWriter {
 protected:
  /// The parts that use an array, a bit each.
  struct Users {
    std::uint32_t readers{};
    std::uint32_t writers{};
  };

  explicit FusionWriter(const FusionRequest& request);

  /// The array that one of the part's parameters stands for.
  [[nodiscard]] std::uint32_t array_of(std::size_t part, const KernelWriter& kernel,
                                       std::string_view name) const;
  /// Declares the part's parameters, and returns definitions for those that it shares. The kernel's `count`
  /// stands for the inputs of the kind `counted`.
  std::string take_parameters(std::size_t part, const KernelWriter& kernel, Input::Kind counted);
  /// Its bit in the mask, or 0 if it is not optional.
  [[nodiscard]] std::uint64_t optional_bit(std::size_t array) const;
  /// What to put before a condition for loading or storing the array.
  [[nodiscard]] std::string if_stored(std::size_t array) const;
  /// Code that reports the fault which the part may have noted.
  [[nodiscard]] static std::string settle(KernelWriter& kernel);
  [[nodiscard]] FusedKernel finish(std::string_view body, std::uint32_t threads);

  const FusionRequest& request_;
  std::vector<Users> users_;
  FusedCall call_;

 private:
  std::uint32_t declare(std::string_view type, std::string_view name);
  [[nodiscard]] std::uint32_t own_input(std::size_t part, const Input& input) const;

  std::string declarations_;
};

[[nodiscard]] FusedKernel generate_fused_rows(const FusionRequest& request);

}  // namespace hotgraph::codegen
