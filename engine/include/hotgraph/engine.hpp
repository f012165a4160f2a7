#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hotgraph/communicator.hpp"
#include "hotgraph/graph.hpp"
#include "hotgraph/pipeline.hpp"
#include "hotgraph/toolchain.hpp"

namespace hotgraph {

class Engine;

namespace detail {
class EngineState;
/// For the library's own use.
[[nodiscard]] const std::shared_ptr<EngineState>& engine_state(const Engine& engine);
}  // namespace detail

enum class Backend : std::uint8_t {
  automatic,  ///< The GPU when there is one; otherwise the CPU, with a warning that says why.
  cuda,
  cpu,
};

/// A backend is named `auto`, `cuda` or `cpu`, and a linker `auto`, `nvjitlink` or `culink`. Parsing any
/// other name throws `InputError`.
[[nodiscard]] std::string_view to_string(Backend backend) noexcept;
[[nodiscard]] Backend parse_backend(std::string_view name);
[[nodiscard]] Linker parse_linker(std::string_view name);

/// The library's version, such as `0.1.0`.
[[nodiscard]] std::string_view version() noexcept;

struct EngineOptions {
  std::optional<Backend> backend{};   ///< By default `HOTGRAPH_BACKEND`, or else automatic.
  int device{};                       ///< The CUDA device ordinal.
  std::optional<Linker> linker{};     ///< By default `HOTGRAPH_LINKER`, or else automatic.
  std::filesystem::path cache_dir{};  ///< By default `HOTGRAPH_CACHE_DIR`, or else the user's cache folder.
  /// A `CUcontext` to work in, instead of the device's primary context. It must outlive the engine's graphs
  /// and their launches.
  void* context{};
  WarningHandler on_warning{};  ///< By default warnings go to stderr.
  /// Receives each line that a `host: print` node prints, on the callback thread. The default is stdout.
  std::function<void(const std::string& line)> on_print{};
  /// The ranks that run each graph together. `instantiate` and `check` are then collective, and so is each
  /// launch of a graph with communication nodes.
  Communicator communicator{};
  std::optional<Transport> transport{};  ///< By default `HOTGRAPH_TRANSPORT`, or else automatic.
  bool on_print_takes_locks{};           ///< `CallSignature::takes_locks`, for `on_print`.
  /// Gives the engine's graphs this many multiprocessors of their own, through a green context.
  std::optional<int> sms{};
  /// Called before a `host: save` node writes a file, on the callback thread. If it throws, the node fails.
  std::function<void(const std::filesystem::path& file)> before_save{};
};

struct InstantiateOptions {
  ParamValues params{};
  /// Pairs of a buffer and a data file to fill it from, in place of its `file` or `init`.
  std::vector<std::pair<std::string, std::filesystem::path>> inputs{};
  /// Buffers that use your memory from the start; see `Graph::bind`.
  std::vector<std::pair<std::string, ExternalMemory>> bind{};
  /// Turns off kernel fusion, loop unrolling and programmatic dependent launch. The results are the same.
  bool no_optimize{};
};

/// Creates graphs. It holds a device, the kernel compiler, and the callbacks and kernels that pipelines may
/// refer to by name. Copies share that state, and each graph keeps it alive. Thread-safe. The device is
/// opened on first use.
class Engine {
 public:
  Engine();
  explicit Engine(EngineOptions options);

  /// Compiles the kernels, allocates and fills the buffers, and instantiates the CUDA graph.
  [[nodiscard]] Graph instantiate(const Pipeline& pipeline, const InstantiateOptions& options = {});

  /// Compiles, type-checks and infers the edges; needs no GPU. Throws a `PipelineError` with every error.
  Description check(const Pipeline& pipeline, const InstantiateOptions& options = {});
  /// `check` for a file. `Pipeline::load` stops at errors in the YAML; this reports the kernels' errors too.
  Description check_file(const std::filesystem::path& file, const InstantiateOptions& options = {});

  /// The names of the compiler's passes, in order.
  [[nodiscard]] static std::vector<std::string> passes();
  /// The IR as it stands after one of them, as text for people to read; its form may change. Needs no GPU,
  /// and throws as `check` does.
  [[nodiscard]] std::string print_ir(const Pipeline& pipeline, std::string_view after,
                                     const InstantiateOptions& options = {});

  /// For `host`, `capture` and `kernel` nodes respectively. Registering a name twice throws `InputError`.
  void register_callback(const std::string& name, Callback callback);
  void register_capture(const std::string& name, Callback function);
  void register_kernel(const std::string& name, ExternalKernel kernel);
  void register_foreign_kernel(const std::string& name, ForeignKernel kernel);
  void register_kernel_launcher(const std::string& name, KernelLauncher launcher);

  [[nodiscard]] Event create_event();
  /// Wraps the caller's `CUevent` or `cudaEvent_t`.
  [[nodiscard]] Event adopt_event(void* event, std::shared_ptr<const void> owner = {});

  /// The backend in use: `cuda` or `cpu`, never `automatic`.
  [[nodiscard]] Backend backend();
  [[nodiscard]] std::string device_name();
  /// The CUDA device ordinal, which an adopted context decides.
  [[nodiscard]] int device();
  /// What `hotgraph doctor` shows. Does not open a device.
  [[nodiscard]] std::vector<Finding> inspect();

 private:
  friend const std::shared_ptr<detail::EngineState>& detail::engine_state(const Engine& engine);

  std::shared_ptr<detail::EngineState> state_;
};

}  // namespace hotgraph
