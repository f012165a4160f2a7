#include "runtime/cuda/module.hpp"

#include <fmt/core.h>

#include <array>
#include <map>
#include <mutex>
#include <set>

#include "runtime/api/cleanup.hpp"
#include "runtime/api/resources.hpp"
#include "runtime/cuda/kernel.hpp"

namespace hotgraph::cuda {
namespace {

using runtime::Image;

/// The options that make the driver's compiler and linker write their errors down. The driver keeps pointers
/// into it.
class ErrorLog {
 public:
  ErrorLog() = default;
  ErrorLog(const ErrorLog&) = delete;
  ErrorLog& operator=(const ErrorLog&) = delete;

  static constexpr unsigned option_count = 2;
  [[nodiscard]] CUjit_option* options() { return options_.data(); }
  [[nodiscard]] void** values() { return values_.data(); }

  void check(Context& context, CUresult status, const char* action, const std::string& name) const {
    std::string log = text_.data();
    log.erase(log.find_last_not_of('\n') + 1);
    if (status == CUDA_SUCCESS || (log.empty() && !blames_the_code(status))) {
      return context.check(status, action, name);
    }
    InputError error{fmt::format("{} '{}' failed: {}{}{}", action, name, context.driver().describe(status),
                                 log.empty() ? "" : "\n", log)};
    if (status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
      error.add_note(
          fmt::format("the driver is that of CUDA {}: update it, or use a toolkit that is no newer",
                      version_name(context.driver().version)));
    }
    throw InputError(error);
  }

 private:
  static bool blames_the_code(CUresult status) {
    return status == CUDA_ERROR_INVALID_IMAGE || status == CUDA_ERROR_INVALID_PTX ||
           status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION || status == CUDA_ERROR_NO_BINARY_FOR_GPU ||
           status == CUDA_ERROR_INVALID_SOURCE || status == CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND ||
           status == CUDA_ERROR_NOT_FOUND;
  }

  std::array<char, 16384> text_{};
  std::array<CUjit_option, option_count> options_{CU_JIT_ERROR_LOG_BUFFER,
                                                  CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, option_count> values_{text_.data(), reinterpret_cast<void*>(text_.size() - 1)};
};

class Module final : public runtime::Module, public std::enable_shared_from_this<Module> {
 public:
  Module(std::shared_ptr<Context> context, Owned<CUmodule> handle,
         const std::vector<std::string>& programmatic_kernels)
      : context_(std::move(context)),
        handle_(std::move(handle)),
        programmatic_kernels_(programmatic_kernels.begin(), programmatic_kernels.end()) {}

  std::shared_ptr<runtime::Kernel> find_kernel(
      const std::string& symbol, const std::vector<runtime::ParameterSlot>& parameters) override {
    return find(kernels_, symbol, [&]() -> std::shared_ptr<runtime::Kernel> {
      CUfunction function{};
      if (!found(context_->driver().cuModuleGetFunction(&function, handle_.get(), symbol.c_str()), symbol)) {
        return nullptr;
      }
      return std::make_shared<Kernel>(context_, function, parameters, shared_from_this(),
                                      programmatic_kernels_.contains(symbol));
    });
  }

  std::shared_ptr<runtime::Memory> find_variable(const std::string& symbol) override {
    return find(variables_, symbol, [&]() -> std::shared_ptr<runtime::Memory> {
      CUdeviceptr address{};
      std::size_t bytes = 0;
      if (!found(context_->driver().cuModuleGetGlobal(&address, &bytes, handle_.get(), symbol.c_str()),
                 symbol)) {
        return nullptr;
      }
      return std::make_shared<runtime::HeldMemory>(
          symbol, MemoryKind::device, reinterpret_cast<void*>(address), bytes, shared_from_this());
    });
  }

 private:
  template <class T>
  using Symbols = std::map<std::string, std::weak_ptr<T>>;

  template <class T, class Load>
  std::shared_ptr<T> find(Symbols<T>& known, const std::string& symbol, Load load) {
    return context_->run([&] {
      const std::lock_guard lock{mutex_};
      std::shared_ptr<T> result = known[symbol].lock();
      if (result) return result;
      const RelaxedCaptureMode relaxed{*context_};  // The driver may load the code only now.
      known[symbol] = result = load();
      return result;
    });
  }

  bool found(CUresult status, const std::string& symbol) {
    if (status == CUDA_ERROR_NOT_FOUND) return false;
    context_->check(status, "looking up", symbol);
    return true;
  }

  std::shared_ptr<Context> context_;
  Owned<CUmodule> handle_;
  std::set<std::string> programmatic_kernels_;
  std::mutex mutex_;
  Symbols<runtime::Kernel> kernels_;
  Symbols<runtime::Memory> variables_;
};

CUjitInputType input_type(Image::Format format) {
  if (format == Image::Format::ptx) return CU_JIT_INPUT_PTX;
  return format == Image::Format::cubin ? CU_JIT_INPUT_CUBIN : CU_JIT_INPUT_FATBINARY;
}

}  // namespace

std::shared_ptr<runtime::Module> load_module(const std::shared_ptr<Context>& context, const Image& image) {
  const Driver& driver = context->driver();
  const RelaxedCaptureMode relaxed{*context};
  ErrorLog log;
  CUmodule module{};
  log.check(*context,
            driver.cuModuleLoadDataEx(&module, image.bytes.c_str(), ErrorLog::option_count, log.options(),
                                      log.values()),
            "loading", image.name);
  return runtime::make_deferred<Module>(
      runtime::CleanupThread::blocking, context,
      Owned<CUmodule>{module, {context, driver.cuModuleUnload, "unloading a module"}},
      image.programmatic_kernels);
}

Image link_images(const std::shared_ptr<Context>& context, const std::vector<Image>& images) {
  if (images.empty()) throw InputError("there is nothing to link");
  const Driver& driver = context->driver();
  ErrorLog log;
  CUlinkState state{};
  context->check(driver.cuLinkCreate(ErrorLog::option_count, log.options(), log.values(), &state),
                 "starting cuLink");
  const Owned<CUlinkState> owner{state, {context, driver.cuLinkDestroy, "closing cuLink"}};
  for (const Image& image : images) {
    const std::size_t terminator = image.format == Image::Format::ptx ? 1 : 0;
    log.check(*context,
              driver.cuLinkAddData(state, input_type(image.format), const_cast<char*>(image.bytes.c_str()),
                                   image.bytes.size() + terminator, image.name.c_str(), 0, nullptr, nullptr),
              "linking", image.name);
  }
  void* cubin = nullptr;
  std::size_t bytes = 0;
  const std::string& name = images.front().name;
  log.check(*context, driver.cuLinkComplete(state, &cubin, &bytes), "linking", name);
  return {Image::Format::cubin, name, std::string(static_cast<const char*>(cubin), bytes)};
}

}  // namespace hotgraph::cuda
