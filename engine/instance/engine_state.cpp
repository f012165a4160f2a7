#include "engine/instance/engine_state.hpp"

#include <fmt/core.h>

#include "compiler/jit/toolkit.hpp"
#include "engine/data/builtin_callbacks.hpp"
#include "runtime/cpu/cpu_backend.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/terminal.hpp"

namespace hotgraph::detail {
namespace {

template <class Choice>
Choice from_environment(const char* variable, Choice (*parse)(std::string_view)) {
  const std::string text = environment(variable);
  try {
    return text.empty() ? Choice::automatic : parse(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", variable, error.message()));
  }
}

EngineOptions with_defaults(EngineOptions options) {
  if (!options.backend)
    options.backend =
        options.context != nullptr ? Backend::cuda : from_environment("HOTGRAPH_BACKEND", parse_backend);
  if (!options.linker) options.linker = from_environment("HOTGRAPH_LINKER", parse_linker);
  if (!options.transport) options.transport = from_environment("HOTGRAPH_TRANSPORT", parse_transport);
  if (options.context != nullptr && options.backend == Backend::cpu)
    throw InputError("the CPU backend cannot adopt a CUDA context");
  if (options.sms && *options.sms < 1)
    throw InputError(fmt::format("sms is {}, but an engine needs at least one multiprocessor", *options.sms));
  if (options.sms && options.context != nullptr)
    throw InputError("sms cannot be combined with an adopted context, which has its multiprocessors already");
  return options;
}

}  // namespace

EngineState::EngineState(EngineOptions options)
    : options_(with_defaults(std::move(options))),
      compiler_({*options_.linker, options_.cache_dir, options_.on_warning}),
      callbacks_(data::builtin_callbacks(options_)) {}

void EngineState::warn(const std::string& message) const { hotgraph::warn(options_.on_warning, message); }

void EngineState::open_backend() {
  backend_kind_ = options_.backend == Backend::cpu ? Backend::cpu : Backend::cuda;
  if (options_.backend == Backend::automatic && options_.context == nullptr) {
    if (const cuda::DriverReport driver = cuda::probe_driver(); driver.devices.empty()) {
      if (options_.communicator.rank() == 0)
        warn(fmt::format("running on the CPU backend: {}", driver.problem));
      backend_kind_ = Backend::cpu;
    }
  }
  backend_ = backend_kind_ == Backend::cpu
                 ? cpu::open_backend(options_.on_warning)
                 : cuda::open_backend({options_.device, options_.context, options_.on_warning,
                                       jit::find_cuda_library, options_.sms});
}

std::shared_ptr<runtime::Backend> EngineState::backend() {
  if (is_inherited()) runtime::OwnerProcess::refuse_after_fork("the engine");
  const std::scoped_lock lock{mutex_};
  if (!backend_) {
    open_backend();
    opened_in_ = {};
    is_open_ = true;
  }
  return backend_;
}

Backend EngineState::backend_kind() {
  (void)backend();
  return backend_kind_;
}

void EngineState::register_callback(const std::string& name, Callback callback, bool is_capture) {
  nodes::Callable callable{std::make_shared<const Callback>(std::move(callback))};
  const std::scoped_lock lock{mutex_};
  if (!(is_capture ? captures_ : callbacks_).try_emplace(name, std::move(callable)).second) {
    throw InputError(fmt::format("a {} named '{}' is already registered",
                                 is_capture ? "capture function" : "host callback", name));
  }
}

void EngineState::register_kernel(RegisteredKernel kernel) {
  const std::string name = kernel.signature.symbol;
  const std::scoped_lock lock{mutex_};
  if (kernels_.contains(name))
    throw InputError(fmt::format("a kernel named '{}' is already registered", name));
  kernels_[name] = std::move(kernel);
}

nodes::Callable EngineState::callback(const std::string& name, bool is_capture) const {
  const std::scoped_lock lock{mutex_};
  const auto& registry = is_capture ? captures_ : callbacks_;
  const auto found = registry.find(name);
  return found == registry.end() ? nodes::Callable{} : found->second;
}

std::vector<std::string> EngineState::callback_names(bool is_capture) const {
  const std::scoped_lock lock{mutex_};
  std::vector<std::string> names;
  for (const auto& entry : is_capture ? captures_ : callbacks_) names.push_back(entry.first);
  return names;
}

const RegisteredKernel* EngineState::kernel(const std::string& name) const {
  const std::scoped_lock lock{mutex_};
  const auto found = kernels_.find(name);
  return found == kernels_.end() ? nullptr : &found->second;
}

}  // namespace hotgraph::detail
