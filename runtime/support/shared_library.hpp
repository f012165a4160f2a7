#pragma once

#include <filesystem>
#include <string>

namespace hotgraph {

/// A library opened with `dlopen`. It stays loaded until the process ends: CUDA's libraries keep
/// threads and exit handlers that do not survive unloading.
class SharedLibrary {
 public:
  /// `name` is a path, or a file name for the loader to search for. Throws `Error` with the loader's reason.
  explicit SharedLibrary(const std::string& name);

  /// `dlsym`: null when the library lacks the symbol.
  template <class Pointer>
  [[nodiscard]] Pointer find(const char* symbol) const noexcept {
    return reinterpret_cast<Pointer>(address_of(symbol));
  }

  /// The file that the loader chose.
  [[nodiscard]] std::string path() const;

 private:
  [[nodiscard]] void* address_of(const char* symbol) const noexcept;

  void* handle_;
};

/// The folder of the program or shared library that holds this code; empty when it is unknown.
[[nodiscard]] std::filesystem::path own_folder();

}  // namespace hotgraph
