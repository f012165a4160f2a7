#include "compiler/jit/slice/outside_headers.hpp"

#include <algorithm>
#include <filesystem>

#include "compiler/jit/slice/tokens.hpp"
#include "compiler/jit/text.hpp"
#include "hotgraph/error.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::jit::slice {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view device_headers =
    "cuda/ nv/ cub/ cooperative_groups cuda_fp cuda_bf cuda_pipeline cuda_awbarrier mma.h curand cuComplex.h "
    "math_constants.h";
constexpr std::string_view host_parts_of_toolkit =
    "cub/device/ cub/util_allocator cub/util_device cub/util_debug cub/util_temporary cub/grid/grid_queue "
    "cuda_runtime cuda_device_runtime device_ driver_ vector_ builtin_types host_ sm_ texture_ surface_ "
    "channel_descriptor library_types common_functions math_functions curand_mtgp32_host";

// These need not be installed: NVRTC alone is enough for a program that includes them.
constexpr std::string_view standard_headers =
    "assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign stdarg "
    "stdbool stddef stdint stdio stdlib string time uchar wchar wctype aio alloca dirent dlfcn endian err "
    "fcntl "
    "fnmatch getopt glob grp libgen malloc memory netdb omp poll pthread pwd regex sched semaphore spawn "
    "strings "
    "syslog termios unistd";
constexpr std::string_view standard_cpp_headers =
    "algorithm any array atomic barrier bit bitset charconv chrono codecvt compare complex concepts "
    "condition_variable deque exception execution filesystem format forward_list fstream functional future "
    "initializer_list iomanip ios iosfwd iostream istream iterator latch limits list locale map memory "
    "memory_resource mutex new numbers numeric optional ostream queue random ranges ratio regex semaphore "
    "set "
    "shared_mutex source_location span sstream stack stdexcept streambuf string string_view system_error "
    "thread "
    "tuple type_traits typeindex typeinfo unordered_map unordered_set utility valarray variant vector "
    "version";
constexpr std::string_view optional_headers =
    "sys/ arpa/ net/ netinet/ cublas cufft cusparse cusolver cudnn cuda_profiler_api nccl npp nvtx3/";
/// Stand in for the macros of such headers when they are not installed.
constexpr std::string_view usual_macros =
    "_POSIX _XOPEN _SC_ __GLIBC _GLIBCXX __cpp_lib __USE_ __WORDSIZE O_ S_I SIG SEEK_ CLOCK PRI SCN MAP_ "
    "PROT_ "
    "FE_ FP_ M_ EOF BUFSIZ PATH_MAX NAME_MAX SSIZE_MAX INT UINT CUBLAS CUFFT CUSPARSE CUSOLVER CUDNN NCCL "
    "NPP NVTX";
constexpr std::string_view gcc_macros =
    "__GCC_ __GXX_ __GNUC_ __SIZEOF_ __FLT __DBL_ __LDBL_ __DEC __INT __UINT __CHAR __SCHAR_ __SHRT_ __LONG_ "
    "__SIZE_ __PTRDIFF_ __WCHAR_ __WINT_ __ATOMIC_ __SSE_ __SSE2_ __MMX__ __ARM_ __STDC __VERSION__ "
    "__EXCEPTIONS "
    "__PIC__ __pic__ __PIE__ __NO_INLINE__ __FINITE_MATH_ONLY__ __FLOAT_WORD __BIGGEST_ALIGNMENT__ __has_";

bool is_standard(std::string_view name) {
  if (name.ends_with(".h")) return is_among(name.substr(0, name.size() - 2), standard_headers);
  return is_among(name, standard_cpp_headers) || (consume(name, "c") && is_among(name, standard_headers));
}

fs::path first_with(const std::vector<fs::path>& folders, const std::string& name) {
  const auto found =
      std::ranges::find_if(folders, [&](const fs::path& folder) { return is_file(folder / name); });
  return found == folders.end() ? fs::path{} : *found / name;
}

}  // namespace

OutsideHeaders::OutsideHeaders(std::vector<fs::path> toolkit) : toolkit_(std::move(toolkit)) {
  std::uint32_t newest = 0;
  for (const fs::path& folder : list_folder("/usr/include/c++"))
    newest = std::max(newest, leading_number(folder.filename().string()).value_or(0));
  if (newest > 0) gcc_version_ = static_cast<int>(newest);
  const std::string gcc = std::to_string(gcc_version_);
  system_ = {"/usr/include/c++/" + gcc, "/usr/local/include", "/usr/include"};
  for (const fs::path& machine : list_folder("/usr/lib/gcc")) {
    const fs::path own = "/usr/include" / machine.filename();
    system_.insert(system_.end(),
                   {own / "c++" / gcc, system_[0] / machine.filename(), machine / gcc / "include", own});
  }
  for (const char* name : {"cuda_runtime.h", "cmath", "cstdlib"}) add(name);
}

fs::path OutsideHeaders::find_in_toolkit(const std::string& name) const { return first_with(toolkit_, name); }

HeaderRole OutsideHeaders::role_of(const std::string& name) const {
  if (is_standard(name)) return HeaderRole::host;
  if (find_in_toolkit(name).empty()) {
    const bool is_known = starts_with_any(name, optional_headers) || !first_with(system_, name).empty();
    return is_known ? HeaderRole::host : HeaderRole::missing;
  }
  if (starts_with_any(name, host_parts_of_toolkit)) return HeaderRole::host;
  if (name == "cub/cub.cuh") return HeaderRole::library;  // A list of includes, of both kinds.
  if (starts_with_any(name, device_headers)) return HeaderRole::device;
  return contains(name, "/") ? HeaderRole::host : HeaderRole::library;
}

bool OutsideHeaders::add(const std::string& name) {
  const bool is_toolkits = !find_in_toolkit(name).empty();
  if (!is_toolkits && first_with(system_, name).empty()) lacks_a_header_ = true;
  bool is_host_only = true;
  for (std::vector<std::string> names{name}; !names.empty();) {
    const std::string next = std::move(names.back());
    names.pop_back();
    if (!seen_.insert(next).second) continue;
    if (const fs::path file = find_in_toolkit(next); !file.empty()) {
      const auto holds_it = [&](const fs::path& folder) {
        return file.native().starts_with(folder.native());
      };
      is_host_only = scan(file, std::ranges::any_of(toolkit_, holds_it), names) && is_host_only;
      continue;
    }
    // Every match is read, since `#include_next` leads from one to another.
    for (const fs::path& folder : system_) {
      if (is_file(folder / next)) is_host_only = scan(folder / next, false, names) && is_host_only;
    }
  }
  return is_host_only || is_toolkits;
}

bool OutsideHeaders::scan(const fs::path& file, bool is_toolkit, std::vector<std::string>& names) {
  std::string contents;
  try {
    contents = read_file(file);
  } catch (const InputError&) {
    lacks_a_header_ = true;
  }
  const std::string_view text = contents;
  for (std::size_t at = text.find('#'); at != nowhere; at = text.find('#', at)) {
    std::size_t end = text.find('\n', at);
    while (end != nowhere && text[end - 1] == '\\') end = text.find('\n', end + 1);
    std::string_view line = trim(text.substr(at + 1, end - at - 1));
    at = end;
    const std::string_view directive = leading_word(line);
    line = trim(line.substr(directive.size()));
    if (directive == "define") {
      (is_toolkit ? toolkit_macros_ : system_macros_).emplace(leading_word(line));
    } else if (directive.starts_with("include") && line.size() > 2) {
      const std::string name{line.substr(1, line.find_first_of("\">", 1) - 1)};
      const fs::path beside = line[0] == '"' ? file.parent_path() / name : fs::path{};
      names.push_back(!beside.empty() && is_file(beside) ? beside.lexically_normal().string() : name);
    } else if (is_toolkit && (directive.starts_with("if") || directive == "elif")) {
      for (; !line.empty() && !line.starts_with("//") && !line.starts_with("/*");
           line.remove_prefix(std::max<std::size_t>(leading_word(line).size(), 1))) {
        if (is_word(line[0])) tested_macros_.emplace(leading_word(line));
      }
    }
  }
  return is_toolkit || !contains(text, "__device__");
}

bool OutsideHeaders::host_may_define(std::string_view macro) const {
  return system_macros_.contains(std::string{macro}) || is_among(macro, "linux unix") ||
         (starts_with_any(macro, gcc_macros) && !macro.starts_with("__INTEL")) ||
         (lacks_a_header_ && starts_with_any(macro, usual_macros));
}

}  // namespace hotgraph::jit::slice
