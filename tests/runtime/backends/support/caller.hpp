#pragma once

#include <memory>

#include "runtime/cuda/driver.hpp"
#include "runtime/support/shared_library.hpp"

namespace hotgraph::test {

/// Plays the embedding program, which makes its own CUDA calls. It leaves the thread with no context.
class Caller {
 public:
  Caller() = default;
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() {
    driver->cuCtxSetCurrent(nullptr);
    if (own_context_ != nullptr) library.find<PFN_cuCtxDestroy_v4000>("cuCtxDestroy_v2")(own_context_);
    if (retained_) driver->cuDevicePrimaryCtxRelease(0);
  }

  void ok(CUresult status) const { driver->check(status, "the test's own call"); }

  CUcontext enter_primary_context() {
    CUcontext context{};
    ok(driver->cuDevicePrimaryCtxRetain(&context, 0));
    retained_ = true;
    ok(driver->cuCtxSetCurrent(context));
    return context;
  }

  CUcontext enter_own_context() {
    // A new context goes on top of the thread's stack, and would uncover the present one when it left.
    ok(driver->cuCtxSetCurrent(nullptr));
    ok(library.find<CUresult (*)(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2")(&own_context_, 0, 0));
    return own_context_;
  }

  [[nodiscard]] CUcontext current() const {
    CUcontext context{};
    ok(driver->cuCtxGetCurrent(&context));
    return context;
  }

  const std::shared_ptr<const cuda::Driver> driver = cuda::load_driver();
  const SharedLibrary library{"libcuda.so.1"};  ///< For what the driver table lacks.

 private:
  CUcontext own_context_{};
  bool retained_ = false;
};

}  // namespace hotgraph::test
