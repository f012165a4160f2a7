#include "compiler/jit/nvrtc/nvrtc.hpp"

#include <fmt/core.h>
#include <nvrtc.h>

#include <algorithm>
#include <type_traits>

#include "compiler/jit/architecture.hpp"
#include "hotgraph/error.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/shared_library.hpp"

namespace hotgraph::jit {

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name being declared.
#define HOTGRAPH_NVRTC_FUNCTION(name) decltype(&::name) name = require<decltype(&::name)>(#name)

struct Nvrtc::Functions {
  explicit Functions(const std::string& path) : library(path) {}

  template <class Pointer>
  Pointer require(const char* symbol) const {
    const auto function = library.find<Pointer>(symbol);
    if (function == nullptr) throw Error(fmt::format("'{}' has no function {}", library.path(), symbol));
    return function;
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS)
      throw DeviceError(fmt::format("NVRTC failed: {}", nvrtcGetErrorString(result)));
  }

  std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                    nvrtcResult (*get)(nvrtcProgram, char*)) const {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(get(program, bytes.data()));
    return bytes;
  }

  SharedLibrary library;
  HOTGRAPH_NVRTC_FUNCTION(nvrtcVersion);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetErrorString);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetNumSupportedArchs);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetSupportedArchs);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcCreateProgram);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcDestroyProgram);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcAddNameExpression);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcCompileProgram);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetLoweredName);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetProgramLogSize);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetProgramLog);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetPTXSize);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetPTX);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetCUBINSize);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetCUBIN);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetLTOIRSize);
  HOTGRAPH_NVRTC_FUNCTION(nvrtcGetLTOIR);
};

#undef HOTGRAPH_NVRTC_FUNCTION

namespace {

/// NVRTC opens its built-ins by bare name and has no run path. Once they are loaded, that name finds them.
void preload_builtins(const std::filesystem::path& folder, Version version) {
  const std::filesystem::path builtins = folder / ("libnvrtc-builtins.so." + to_string(version));
  if (is_file(builtins)) static_cast<void>(SharedLibrary{builtins.string()});
}

std::string up_to_terminator(std::string text) {
  text.resize(std::min(text.find('\0'), text.size()));
  return text;
}

}  // namespace

std::string to_string(Version version) { return fmt::format("{}.{}", version.major, version.minor); }

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

Nvrtc::Nvrtc(const std::filesystem::path& library) try : api_(std::make_unique<Functions>(library.string())) {
  api_->check(api_->nvrtcVersion(&version_.major, &version_.minor));
  preload_builtins(library.parent_path(), version_);
  int count = 0;
  api_->check(api_->nvrtcGetNumSupportedArchs(&count));
  if (count <= 0) throw Error("it supports no architecture");
  architectures_.resize(static_cast<std::size_t>(count));
  api_->check(api_->nvrtcGetSupportedArchs(architectures_.data()));
  std::ranges::sort(architectures_);
} catch (const Error& error) {
  throw DeviceError("cannot load NVRTC: " + error.message());
}

Nvrtc::~Nvrtc() = default;

int Nvrtc::nearest_architecture(int wanted) const {
  const auto above = std::ranges::upper_bound(architectures_, wanted);
  if (above != architectures_.begin()) return *std::prev(above);
  DeviceError error{fmt::format("NVRTC {} cannot compile for sm_{}: its oldest architecture is sm_{}",
                                to_string(version_), wanted, architectures_.front())};
  error.add_note("set CUDA_HOME to a toolkit that supports this GPU, or use the CPU backend");
  throw DeviceError{error};
}

std::string Nvrtc::architecture_for(const Program& program) const {
  const int architecture = nearest_architecture(program.architecture);
  const Architecture family{architecture, Architecture::Scope::family};
  const bool keeps_suffix = architecture == program.architecture ||
                            (program.architecture_suffix == "f" && family.ptx_runs_on(program.architecture));
  return std::to_string(architecture) + (keeps_suffix ? program.architecture_suffix : "");
}

std::vector<std::string> Nvrtc::options_for(const Program& program, Code::Format format) const {
  std::vector<std::string> options = program.options;
  options.push_back(fmt::format("-arch={}_{}", format == Code::Format::cubin ? "sm" : "compute",
                                architecture_for(program)));
  if (format == Code::Format::lto_ir) options.emplace_back("-dlto");
  // The stack limit belongs to the whole process, and parallel compiles would race to restore it.
  if (version_ >= Version{12, 4}) options.emplace_back("-modify-stack-limit=false");
  // NVRTC's own cache would start the driver, even for `check`.
  if (version_ >= Version{12, 9}) options.emplace_back("-no-cache");
  return options;
}

NvrtcOutput Nvrtc::compile(const Program& program, const std::vector<std::string>& name_expressions) const {
  const Functions& api = *api_;
  const bool is_known = std::ranges::binary_search(architectures_, program.architecture);
  const Code::Format format =
      program.format == Code::Format::cubin && !is_known ? Code::Format::ptx : program.format;
  const std::vector<std::string> options = options_for(program, format);

  std::vector<const char*> header_names, header_texts;
  for (const auto& [name, text] : program.headers) {
    header_names.push_back(name.c_str());
    header_texts.push_back(text.c_str());
  }
  nvrtcProgram handle = nullptr;
  api.check(api.nvrtcCreateProgram(&handle, (program.source + program.epilogue).c_str(), program.name.c_str(),
                                   static_cast<int>(header_names.size()), header_texts.data(),
                                   header_names.data()));
  const auto destroy = [&api](nvrtcProgram doomed) { api.nvrtcDestroyProgram(&doomed); };
  const std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, decltype(destroy)> owner{handle, destroy};
  for (const std::string& expression : name_expressions)
    api.check(api.nvrtcAddNameExpression(handle, expression.c_str()));

  const nvrtcResult result =
      api.nvrtcCompileProgram(handle, static_cast<int>(options.size()), c_strings(options).data());
  NvrtcOutput output{
      .succeeded = result == NVRTC_SUCCESS,
      .log = up_to_terminator(api.fetch(handle, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog)),
      .code = {.format = format}};
  if (result == NVRTC_ERROR_COMPILATION || result == NVRTC_ERROR_INVALID_OPTION) return output;
  if (!output.succeeded)
    throw DeviceError(fmt::format("NVRTC failed: {}\n{}", api.nvrtcGetErrorString(result), output.log));

  const auto ptx = [&] { return up_to_terminator(api.fetch(handle, api.nvrtcGetPTXSize, api.nvrtcGetPTX)); };
  if (format == Code::Format::lto_ir) {
    output.code.bytes = api.fetch(handle, api.nvrtcGetLTOIRSize, api.nvrtcGetLTOIR);
  } else if (format == Code::Format::cubin) {
    output.code.bytes = api.fetch(handle, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
    output.ptx = ptx();
  } else {
    output.code.bytes = ptx();
  }
  for (const std::string& expression : name_expressions) {
    const char* lowered = nullptr;
    if (api.nvrtcGetLoweredName(handle, expression.c_str(), &lowered) == NVRTC_SUCCESS && lowered != nullptr)
      output.lowered[expression] = lowered;
  }
  return output;
}

}  // namespace hotgraph::jit
