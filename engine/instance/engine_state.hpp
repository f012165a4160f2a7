#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "compiler/jit/kernel_compiler.hpp"
#include "compiler/nodes/support/catalog.hpp"
#include "hotgraph/engine.hpp"
#include "runtime/api/backend.hpp"
#include "runtime/support/fork.hpp"

namespace hotgraph::detail {

struct RegisteredKernel {
  jit::KernelSignature signature{};  ///< Its `symbol` is the name that it was registered under.
  std::shared_ptr<runtime::Kernel> kernel{};
  nodes::Launcher launcher{};  ///< In place of `kernel`.
};

/// What copies of an `Engine`, and its graphs, share. Thread-safe.
class EngineState {
 public:
  explicit EngineState(EngineOptions options);

  [[nodiscard]] const EngineOptions& options() const { return options_; }
  [[nodiscard]] jit::KernelCompiler& compiler() { return compiler_; }
  void warn(const std::string& message) const;

  /// Whether its backend was opened by a process that this one was forked from.
  [[nodiscard]] bool is_inherited() const { return is_open_ && !opened_in_.is_current(); }
  /// Opens it on the first call.
  [[nodiscard]] std::shared_ptr<runtime::Backend> backend();
  [[nodiscard]] Backend backend_kind();
  /// Chooses the transport on the first call, which is collective. A dry channel opens no device and carries
  /// nothing.
  [[nodiscard]] std::shared_ptr<const runtime::Channel> channel(bool dry);

  void register_callback(const std::string& name, Callback callback, bool is_capture);
  void register_kernel(RegisteredKernel kernel);
  [[nodiscard]] nodes::Callable callback(const std::string& name, bool is_capture) const;
  [[nodiscard]] std::vector<std::string> callback_names(bool is_capture) const;
  /// Null when there is none. What is registered stays for good.
  [[nodiscard]] const RegisteredKernel* kernel(const std::string& name) const;

 private:
  void open_backend();

  const EngineOptions options_;
  jit::KernelCompiler compiler_;
  mutable std::mutex mutex_;
  std::shared_ptr<runtime::Backend> backend_;
  runtime::OwnerProcess opened_in_;
  std::atomic<bool> is_open_ = false;  ///< Read without the mutex, which a child of `fork` may find locked.
  Backend backend_kind_ = Backend::cuda;
  std::map<std::string, nodes::Callable> callbacks_;
  std::map<std::string, nodes::Callable> captures_;
  std::map<std::string, RegisteredKernel> kernels_;
  std::mutex channel_mutex_;
  std::shared_ptr<const runtime::Channel> channel_;
};

}  // namespace hotgraph::detail
