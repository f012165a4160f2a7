#include <fmt/core.h>

#include "compiler/codegen/axis_launch.hpp"
#include "compiler/codegen/generated_kernel.hpp"
#include "compiler/codegen/kernel_writer.hpp"

namespace hotgraph::codegen {

std::string_view prelude() {
  static const std::string text = fmt::format(
      "#define HG_INLINE __device__ __forceinline__\n"
      "namespace hg {{\n"
      "constexpr int fault_being_written = {};\n"
      "[[maybe_unused]] constexpr int most_threads = {};\n"
      "constexpr int axis_threads = {};\n"
      "constexpr int row_lanes = {};\n"
      "constexpr int held_runs = {};\n"
      "}}\n"
      "{}",
      Fault::being_written, most_threads, axis_threads, row_lanes, held_runs,
#include "device_code.inc"
  );
  return text;
}

}  // namespace hotgraph::codegen
