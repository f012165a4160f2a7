#include "compiler/jit/toolkit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "compiler/jit/text.hpp"
#include "hotgraph/error.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/shared_library.hpp"

namespace hotgraph::jit {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr int oldest_major = 12;
constexpr const char* built_with_headers = HOTGRAPH_CUDA_INCLUDE_DIR;

/// `root` is a toolkit, a conda environment, or the `nvidia` folder that NVIDIA's wheels share.
void add_library_folders(const fs::path& root, Paths& folders) {
  if (root.empty()) return;
  folders.insert(folders.end(), {root / "lib64", root / "lib"});
  // The wheels of CUDA 12 have a folder each.
  if (root.parent_path().filename() == "nvidia") return add_library_folders(root.parent_path(), folders);
  if (root.filename() != "nvidia") return;
  for (const fs::path& wheel : list_folder(root)) folders.push_back(wheel / "lib");
}

Paths toolkit_folders() {
  Paths folders;
  for (const fs::path& root :
       Paths{environment("CUDA_HOME"), environment("CUDA_PATH"), fs::path{built_with_headers}.parent_path(),
             "/usr/local/cuda", "/opt/cuda", environment("CONDA_PREFIX")})
    add_library_folders(root, folders);
  return folders;
}

Paths wheel_folders() {
  // The environment that holds the Python module or the runner comes first, since it need not be active.
  Paths folders;
  const fs::path own = own_folder();
  if (own.parent_path().filename().string().ends_with("-packages"))
    add_library_folders(own.parent_path() / "nvidia", folders);
  const fs::path own_prefix = own.filename() == "bin" ? own.parent_path() : fs::path{};
  for (const fs::path& prefix : Paths{own_prefix, environment("VIRTUAL_ENV"), environment("CONDA_PREFIX"),
                                      environment("HOME") + "/.local", "/usr/local"}) {
    if (prefix.empty()) continue;
    for (const fs::path& python : list_folder(prefix / "lib")) {
      if (!python.filename().string().starts_with("python3")) continue;
      for (const char* packages : {"site-packages", "dist-packages"})
        add_library_folders(python / packages / "nvidia", folders);
    }
  }
  return folders;
}

/// Asking the loader would load the library, which a warm start must not pay for. Its cache holds each
/// library's full path as a C string.
Paths loader_folders() {
  const std::string search_path = environment("LD_LIBRARY_PATH");
  const std::vector<std::string_view> listed = split(search_path, ':');
  Paths folders{listed.begin(), listed.end()};
  const auto names = {"/libnvrtc.so.", "/libnvJitLink.so.", "/libcublas.so.", "/libcufft.so."};
  try {
    const std::string cache = read_file("/etc/ld.so.cache");
    for (const std::string_view text : split(cache, '\0')) {
      const auto is_named = [&](const char* name) { return contains(text, name); };
      if (text.starts_with('/') && std::ranges::any_of(names, is_named))
        folders.push_back(fs::path{text}.parent_path());
    }
  } catch (const InputError&) {
    folders.emplace_back("/usr/lib");
  }
  return folders;
}

fs::path find_in(const Paths& folders, const std::string& library, int most_major) {
  for (const fs::path& folder : folders) {
    for (int major = most_major; major >= oldest_major; --major) {
      if (const fs::path file = folder / (library + ".so." + std::to_string(major)); is_file(file))
        return fs::absolute(file);
    }
  }
  return {};
}

fs::path find_library(const char* variable, const std::string& library, const Paths& preferred,
                      int most_major) {
  if (const std::string chosen = environment(variable); !chosen.empty()) return fs::absolute(chosen);
  if (fs::path file = find_in(preferred, library, most_major); !file.empty()) return file;
  for (const auto list_folders : {toolkit_folders, wheel_folders, loader_folders}) {
    if (fs::path file = find_in(list_folders(), library, most_major); !file.empty()) return file;
  }
  return {};
}

Paths include_dirs_near(const fs::path& headers) {
  if (!is_file(headers / "cuda_fp16.h")) return {};
  Paths folders{headers};
  if (headers.parent_path().filename() == "cuda_runtime") {
    for (const char* wheel : {"cuda_cccl", "cuda_nvcc", "curand"})
      folders.push_back(headers.parent_path().parent_path() / wheel / "include");
  }
  folders.push_back(headers / "cccl");
  std::erase_if(folders, [](const fs::path& folder) { return file_stamp(folder / ".") == FileStamp{}; });
  return folders;
}

/// Headers of NVRTC's own release come first: those of another may use built-ins that it lacks.
Paths find_include_dirs(const fs::path& root) {
  for (const fs::path& headers : Paths{root / "include", root.parent_path() / "cuda_runtime/include",
                                       root.parent_path() / "include", built_with_headers}) {
    if (!headers.is_absolute()) continue;
    if (Paths folders = include_dirs_near(headers); !folders.empty()) return folders;
  }
  return {};
}

Paths folders_beside(const fs::path& library) {
  Paths folders;
  if (library.empty()) return folders;
  folders.push_back(library.parent_path());
  add_library_folders(library.parent_path().parent_path(), folders);
  return folders;
}

/// Where a toolkit's `bin` and `nvvm` may be, starting with NVRTC's own.
Paths toolkit_roots(const Toolkit& toolkit) {
  Paths roots;
  for (const Paths& folders : {folders_beside(toolkit.nvrtc), toolkit_folders(), wheel_folders()}) {
    for (const fs::path& folder : folders) {
      const fs::path root = folder.parent_path();
      roots.push_back(root.parent_path().filename() == "targets" ? root.parent_path().parent_path() : root);
    }
  }
  return roots;
}

fs::path first_file(const Paths& roots, std::initializer_list<const char*> names) {
  for (const fs::path& root : roots) {
    for (const char* name : names) {
      if (root.is_absolute() && is_file(root / name)) return root / name;
    }
  }
  return {};
}

}  // namespace

fs::path find_nvcc(const Toolkit& toolkit) {
  if (const std::string chosen = environment("HOTGRAPH_NVCC"); !chosen.empty())
    return is_file(chosen) ? fs::absolute(chosen) : fs::path{};
  if (fs::path file = first_file(toolkit_roots(toolkit), {"bin/nvcc"}); !file.empty()) return file;
  const std::string search_path = environment("PATH");
  const std::vector<std::string_view> folders = split(search_path, ':');
  return first_file({folders.begin(), folders.end()}, {"nvcc"});
}

NvvmFiles find_nvvm(const Toolkit& toolkit) {
  Paths roots = toolkit_roots(toolkit);
  const std::string chosen = environment("HOTGRAPH_NVVM");
  const fs::path library =
      !chosen.empty()
          ? fs::absolute(chosen)
          : first_file(roots, {"nvvm/lib64/libnvvm.so.4", "nvvm/lib64/libnvvm.so", "lib/libnvvm.so.4"});
  roots.insert(roots.begin(), library.parent_path().parent_path());
  return {library, first_file(roots, {"libdevice/libdevice.10.bc", "nvvm/libdevice/libdevice.10.bc"})};
}

// Leaves out the inode and the change time, which differ between containers made from one image.
std::string stamp_of(const fs::path& path) {
  std::error_code missing;
  const fs::path file = fs::canonical(path, missing);
  return fmt::format("{} {} {}", file.string(), fs::file_size(file, missing),
                     fs::last_write_time(file, missing).time_since_epoch().count());
}

int major_of(const fs::path& library) {
  std::error_code missing;
  for (const fs::path& file : {library, fs::canonical(library, missing)}) {
    const std::string name = file.filename().string();
    if (const std::size_t at = name.find(".so."); at != nowhere)
      return static_cast<int>(leading_number(std::string_view{name}.substr(at + 4)).value_or(0));
  }
  return 0;
}

Toolkit find_toolkit(int most_major) {
  Toolkit toolkit{.nvrtc = find_library("HOTGRAPH_NVRTC", "libnvrtc", {}, most_major)};
  toolkit.nvjitlink =
      find_library("HOTGRAPH_NVJITLINK", "libnvJitLink", folders_beside(toolkit.nvrtc), most_major);
  toolkit.include_dirs = find_include_dirs(toolkit.nvrtc.parent_path().parent_path());
  return toolkit;
}

std::string find_cuda_library(const std::string& name) {
  for (const Paths& folders : {folders_beside(find_library("HOTGRAPH_NVRTC", "libnvrtc", {}, newest_major)),
                               toolkit_folders(), wheel_folders(), loader_folders()}) {
    for (const fs::path& folder : folders) {
      if (is_file(folder / name)) return fs::absolute(folder / name).string();
    }
  }
  return {};
}

}  // namespace hotgraph::jit
