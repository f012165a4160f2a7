#include "runtime/support/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include "hotgraph/error.hpp"

namespace hotgraph {

SharedLibrary::SharedLibrary(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Error(dlerror());
}

std::string SharedLibrary::path() const {
  link_map* entry = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, &entry) != 0) throw Error(dlerror());
  return entry->l_name;
}

void* SharedLibrary::address_of(const char* symbol) const noexcept { return dlsym(handle_, symbol); }

std::filesystem::path own_folder() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool is_library = object != nullptr && *object->l_name != '\0';
  std::error_code unknown;
  return std::filesystem::canonical(is_library ? object->l_name : "/proc/self/exe", unknown).parent_path();
}

}  // namespace hotgraph
