#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "hotgraph/types.hpp"

// Memory and kernels that you own and let a graph use. `owner` is optional: hotgraph keeps a copy of it
// while any graph or queued launch uses the resource, and then releases the copy on a background thread.

namespace hotgraph {

struct Call;

/// Your own memory, for `Graph::bind`. It must be contiguous: device, pinned or managed memory on a GPU, and
/// any host memory on the CPU backend.
struct ExternalMemory {
  void* address{};
  ElementType type{};
  std::size_t count{};  ///< In elements.
  std::shared_ptr<const void> owner{};
  /// Optional. If given, it must be the buffer's shape, or that shape with axes split or merged.
  Shape shape{};
  bool read_only{};  ///< If set, no node may write the buffer.
};

/// A pointer to `const` gives read-only memory.
template <Element T>
[[nodiscard]] ExternalMemory external_memory(T* address, std::size_t count,
                                             std::shared_ptr<const void> owner = {}) {
  return {const_cast<std::remove_const_t<T>*>(address),
          element_type_of<T>,
          count,
          std::move(owner),
          {},
          std::is_const_v<T>};
}

/// One parameter of a kernel that the caller compiled.
struct KernelParameter {
  bool is_pointer{};
  bool read_only{};
  /// `type`, `size` and `alignment` describe the value or, for a pointer, the pointee.
  std::optional<ElementType> type{};  ///< Empty for a struct or `void`.
  std::size_t size{};                 ///< 0 for `void`.
  std::size_t alignment{1};
};

/// A kernel that you compiled and loaded, for `Engine::register_kernel`.
struct ExternalKernel {
  void* function{};  ///< A `CUfunction` of the engine's context.
  std::vector<KernelParameter> parameters{};
  std::shared_ptr<const void> owner{};
};

/// A kernel that another library loaded, whose parameters hotgraph finds out. Their sizes come from the
/// driver, which must be that of CUDA 12.4 or later. Their types come from `source` if hotgraph can compile
/// that, and otherwise from the mangled name.
struct ForeignKernel {
  void* handle{};  ///< A `CUfunction` of the engine's context, or a `CUkernel`.
  bool is_cukernel{};
  bool cooperative{};                  ///< Whether it always needs a cooperative launch.
  std::string source{};                ///< Optional: the CUDA C++ that it was compiled from.
  std::string name{};                  ///< Its C++ name in `source`.
  std::vector<std::string> options{};  ///< The NVRTC options for `source`.
  std::shared_ptr<const void> owner{};
};

/// A kernel that only its own library can launch, as Triton picks the code by the arguments. `launch` is
/// called like a capture function, whenever a node's arguments, grid or block have changed.
struct KernelLauncher {
  std::function<void(const Call&)> launch{};
  std::optional<Dim3> block{};   ///< For a node that has no `block`.
  bool is_block_fixed{};         ///< Whether any other `block` is an error.
  std::uint32_t shared_bytes{};  ///< For a node that has no `shared`.
};

namespace detail {
template <class T>
KernelParameter describe_kernel_parameter() {
  using Target = std::remove_pointer_t<T>;
  KernelParameter parameter{.is_pointer = std::is_pointer_v<T>, .read_only = std::is_const_v<Target>};
  if constexpr (!std::is_void_v<Target>) {
    parameter.type = std::is_same_v<std::remove_cv_t<Target>, bool>
                         ? ElementType::u8
                         : find_element_type<std::remove_cv_t<Target>>();
    parameter.size = sizeof(Target);
    parameter.alignment = alignof(Target);
  }
  return parameter;
}
}  // namespace detail

/// Describes a kernel by its parameter types: `external_kernel<int, float, const float*, float*>(function)`.
template <class... Parameters>
[[nodiscard]] ExternalKernel external_kernel(void* function, std::shared_ptr<const void> owner = {}) {
  return {function, {detail::describe_kernel_parameter<Parameters>()...}, std::move(owner)};
}

}  // namespace hotgraph
