#include "compiler/jit/nvrtc/unit_compiler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/jit/cache/digest.hpp"
#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

std::string key_with(const std::string& key, std::string_view extra) {
  return Digest{}.add(key).add(extra).finish();
}

bool has_same_line(const Diagnostic& a, const Diagnostic& b) { return a.file == b.file && a.line == b.line; }

/// An error from an option or from the assembler has no file, and no other route would mend it.
bool is_about_source(const Translation& translation) {
  return std::ranges::any_of(parse_log(translation.log), [](const LogMessage& message) {
    return message.is_error && (!message.file.empty() || message.is_at_end);
  });
}

}  // namespace

UnitCompiler::UnitCompiler(const UnitRequest& request, const Settings& settings, const SourceMap& map,
                           const Includes& includes, SearchPath search, Toolchain& toolchain)
    : request_(request), map_(map), includes_(includes), search_(std::move(search)), toolchain_(toolchain) {
  if (settings.needs_host_integers) take(Route::device_code);
}

void UnitCompiler::take(Route route, const std::vector<std::string>& files_read) {
  route_ = route;
  stamp_ = route == Route::device_code ? DeviceSlicer::version : "";
  if (route != Route::nvcc) return;
  Digest digest;
  digest.add(stamp_of(find_nvcc(toolchain_.toolkit())));
  for (const char* variable :
       {"NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "CPLUS_INCLUDE_PATH"})
    digest.add(environment(variable));
  // The user's own files are in the key by their contents.
  for (const std::string& file : files_read) {
    const auto is_listed = [&](const IncludedFile& own) { return !own.is_toolkit && own.path == file; };
    if (file != request_.file && std::ranges::none_of(includes_.files, is_listed)) digest.add(stamp_of(file));
  }
  stamp_ = digest.finish();
}

const Frontend& UnitCompiler::frontend() {
  if (route_ == Route::as_it_is) return *this;
  if (route_ == Route::device_code) return slicer_ ? *slicer_ : slicer_.emplace(toolchain_.nvrtc(), search_);
  return nvcc_ ? *nvcc_
               : nvcc_.emplace(find_nvcc(toolchain_.toolkit()), toolchain_.nvrtc(), search_,
                               is_file(request_.file));
}

NvrtcOutput UnitCompiler::compile(const Program& program,
                                  const std::vector<std::string>& name_expressions) const {
  Program confined = program;
  confine_user_macros(confined, includes_);
  return toolchain_.nvrtc().compile(confined, name_expressions);
}

std::optional<Translation> UnitCompiler::find(const std::string& key, std::size_t query_count) {
  const Route first = route_;
  const std::string first_stamp = stamp_;
  for (const Route route : {Route::as_it_is, Route::device_code, Route::nvcc}) {
    if (route < first) continue;
    const auto files_read =
        route == Route::nvcc ? toolchain_.cache().find(key_with(key, "files read")) : DiskCache::Entry{};
    if (!files_read) break;
    take(route, *files_read);
    if (auto entry = toolchain_.cache().find(key_with(key, stamp_))) {
      if (auto cached = from_entry(std::move(*entry), query_count)) return cached;
    }
  }
  route_ = first;
  stamp_ = first_stamp;
  return std::nullopt;
}

void UnitCompiler::store(const std::string& key, const Translation& translation) {
  if (route_ == Route::nvcc) toolchain_.cache().store(key_with(key, "files read"), nvcc_->files_read());
  toolchain_.cache().store(key_with(key, stamp_), to_entry(translation));
}

std::vector<Diagnostic> UnitCompiler::errors_of(const Translation& translation) const {
  std::vector<Diagnostic> errors;
  for (const LogMessage& message : parse_log(translation.log)) {
    if (message.is_error && message.name_expression().empty()) errors.push_back(map_.to_diagnostic(message));
  }
  if (errors.empty())
    errors.push_back(diagnose(request_.position, "NVRTC cannot compile " + map_.unit_name(),
                              std::string{trim(translation.log)}));
  return errors;
}

Translation UnitCompiler::translate(const Program& program, const std::vector<NameQuery>& queries) {
  std::vector<Diagnostic> errors;
  if (route_ == Route::as_it_is) {
    Translation translation = jit::translate(frontend(), program, queries);
    if (!translation.code.bytes.empty()) return translation;
    errors = errors_of(translation);
    if (!is_about_source(translation)) throw PipelineError(std::move(errors));
    take(Route::device_code);
  }
  bool has_host_code = true;
  if (route_ == Route::device_code) {
    Translation translation = jit::translate(frontend(), program, queries);
    if (!translation.code.bytes.empty()) return translation;
    std::vector<Diagnostic> later = errors_of(translation);
    has_host_code = translation.omits_host_code;
    // Where slicing changed nothing, NVRTC's account of the text as it was written is the best.
    const bool is_same = std::ranges::equal(errors, later, {}, &Diagnostic::message, &Diagnostic::message);
    const bool is_syntax = translation.is_refused && !errors.empty() &&
                           !contains(errors[0].message, "host") &&
                           !errors[0].message.starts_with("cannot open");
    has_host_code = translation.omits_host_code || (translation.is_refused && !is_same && !is_syntax);
    if (has_host_code || (!is_same && !is_syntax)) errors = std::move(later);
  }

  std::string help = "if nvcc compiles this file, install nvcc or name it in HOTGRAPH_NVCC";
  // Inline source with no host code was written for NVRTC, and its typing mistakes need not wait for nvcc.
  if ((has_host_code || !request_.file.empty()) && !find_nvcc(toolchain_.toolkit()).empty()) {
    route_ = Route::nvcc;
    Translation translation = jit::translate(frontend(), program, queries);
    if (!translation.code.bytes.empty()) {
      take(Route::nvcc, nvcc_->files_read());
      translation.remark =
          fmt::format("{} was compiled with nvcc, since NVRTC cannot compile it", map_.unit_name());
      if (!errors.empty())
        translation.remark += fmt::format(" ({}:{}: {})", errors[0].file, errors[0].line, errors[0].message);
      return translation;
    }
    std::vector<Diagnostic> later = errors_of(translation);
    if (errors.empty() ||
        (is_about_source(translation) && has_host_code && !has_same_line(errors[0], later[0])))
      throw PipelineError(std::move(later));
    if (is_about_source(translation)) throw PipelineError(std::move(errors));
    help = "nvcc failed too: " + later[0].message;
  }
  if (has_host_code) {
    // The rest may all follow from what was left out.
    errors.resize(1);
    if (!errors[0].hint.empty()) errors[0].hint += "\n             ";
    errors[0].hint += "NVRTC was given only the device code; " + help;
  }
  throw PipelineError(std::move(errors));
}

}  // namespace hotgraph::jit
