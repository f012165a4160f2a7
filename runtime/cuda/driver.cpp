#include "runtime/cuda/driver.hpp"

#include <fmt/core.h>

#include <atomic>

#include "hotgraph/error.hpp"
#include "runtime/support/shared_library.hpp"

namespace hotgraph::cuda {
namespace {

using Lookup = PFN_cuGetProcAddress_v12000;

std::atomic<Lookup> substitute = nullptr;

SharedLibrary open_libcuda() {
  try {
    return SharedLibrary{"libcuda.so.1"};
  } catch (const Error&) {
    throw DeviceError("no NVIDIA driver was found (libcuda.so.1 could not be loaded)");
  }
}

Lookup system_lookup() {
  const auto lookup = open_libcuda().find<Lookup>("cuGetProcAddress_v2");
  if (lookup == nullptr) throw DeviceError("the NVIDIA driver is older than CUDA 12.0");
  return lookup;
}

template <class Function>
void resolve(Lookup lookup, Function& entry, const char* name, int version) {
  void* address = nullptr;
  const CUresult status = lookup(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (status == CUDA_ERROR_STUB_LIBRARY) {
    throw DeviceError("libcuda.so.1 is the CUDA toolkit's stub, not a driver", status);
  }
  if (status != CUDA_SUCCESS || address == nullptr) {
    throw DeviceError(fmt::format("the NVIDIA driver lacks {}", name), status);
  }
  entry = reinterpret_cast<Function>(address);
}

}  // namespace

std::string Driver::describe(CUresult status) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (cuGetErrorName(status, &name) != CUDA_SUCCESS || cuGetErrorString(status, &text) != CUDA_SUCCESS) {
    return fmt::format("CUDA error {}", static_cast<int>(status));
  }
  return fmt::format("{} ({})", text, name);
}

void Driver::check(CUresult status, const char* action) const {
  if (status != CUDA_SUCCESS)
    throw DeviceError(fmt::format("{} failed: {}", action, describe(status)), status);
}

std::shared_ptr<const Driver> load_driver() {
  Lookup lookup = substitute;
  if (lookup == nullptr) lookup = system_lookup();

  auto driver = std::make_shared<Driver>();
  PFN_cuDriverGetVersion_v2020 get_version = nullptr;
  resolve(lookup, get_version, "cuDriverGetVersion", 2020);
  if (const CUresult status = get_version(&driver->version); status != CUDA_SUCCESS) {
    throw DeviceError("the NVIDIA driver does not tell its version", status);
  }
#define HOTGRAPH_RESOLVE(name, since) \
  if ((since) <= 12000 || (since) <= driver->version) resolve(lookup, driver->name, #name, since);
  HOTGRAPH_DRIVER_FUNCTIONS(HOTGRAPH_RESOLVE)
#undef HOTGRAPH_RESOLVE
  return driver;
}

void substitute_driver(PFN_cuGetProcAddress_v12000 lookup) { substitute = lookup; }

std::string version_name(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace hotgraph::cuda
