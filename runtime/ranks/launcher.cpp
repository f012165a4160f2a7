#include "runtime/ranks/launcher.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "hotgraph/error.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/shared_library.hpp"

namespace hotgraph::ranks {
namespace {

namespace fs = std::filesystem;

constexpr const char* module_name = "libhotgraph_mpi.so";
constexpr const char* module_remedy =
    "install MPI (on Debian: libopenmpi-dev) and build hotgraph again, or set HOTGRAPH_MPI_MODULE to the "
    "path of libhotgraph_mpi.so";

std::string find_module() {
  if (std::string given = environment("HOTGRAPH_MPI_MODULE"); !given.empty()) return given;
  const fs::path folder = own_folder();
  for (const fs::path& path : {folder / module_name, folder / HOTGRAPH_BIN_TO_LIB / module_name}) {
    if (std::error_code unknown; !folder.empty() && fs::exists(path, unknown)) return path.lexically_normal();
  }
  return module_name;
}

MpiModule& open_module() {
  try {
    const SharedLibrary library{find_module()};
    const auto entry = library.find<decltype(&hotgraph_mpi_module_1)>("hotgraph_mpi_module_1");
    if (entry == nullptr) throw Error(fmt::format("'{}' is not the module of this release", library.path()));
    return *entry();
  } catch (const Error& cause) {
    Error error{
        fmt::format("several ranks need hotgraph's MPI module, which cannot be loaded: {}", cause.what())};
    error.add_note(module_remedy);
    throw Error{error};
  }
}

}  // namespace

std::optional<LauncherInfo> find_launcher() {
  if (environment("HOTGRAPH_ALONE") == "1") return std::nullopt;
  // Open MPI, MPICH and its kin, and srun. Slurm sets SLURM_NTASKS in a batch script too, where nothing has
  // been launched yet.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const std::string text = environment(variable);
    int count = 0;
    std::from_chars(text.data(), text.data() + text.size(), count);
    if (count > 0) return count == 1 ? std::nullopt : std::optional{LauncherInfo{variable, count}};
  }
  return std::getenv("PMIX_RANK") == nullptr ? std::nullopt : std::optional{LauncherInfo{"PMIX_RANK"}};
}

Finding inspect_mpi() {
  try {
    return {.subject = "mpi", .ok = true, .detail = SharedLibrary{find_module()}.path()};
  } catch (const Error& error) {
    return {.subject = "mpi",
            .detail = error.message(),
            .remedy = std::string{"to run several ranks, "} + module_remedy};
  }
}

MpiModule& load_mpi() {
  static MpiModule& module = open_module();
  return module;
}

}  // namespace hotgraph::ranks
