#include "engine/data/builtin_callbacks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <functional>

#include "engine/io/elements.hpp"
#include "hotgraph/array_files.hpp"
#include "hotgraph/error.hpp"
#include "runtime/support/terminal.hpp"

namespace hotgraph::data {
namespace {

using Kind = CallParameter::Kind;

std::string describe(const CallArgument& argument) {
  constexpr std::size_t most_shown = 16;
  if (!argument.is_buffer) return to_string(argument.value);
  const std::size_t each = size_of(argument.type);
  const std::size_t count = argument.bytes.size() / each;
  if (count == 1) return io::format_element(argument.type, argument.bytes.data());
  std::string text = "[";
  for (std::size_t k = 0; k < std::min(count, most_shown); ++k)
    text += (k > 0 ? ", " : "") + io::format_element(argument.type, &argument.bytes[k * each]);
  return text + (count > most_shown ? fmt::format(", ...] ({} elements)", count) : "]");
}

std::string line_of(const Call& call) {
  std::string line;
  for (const CallArgument& argument : call.args)
    line += fmt::format("{}{} = {}", line.empty() ? "" : ", ", argument.text, describe(argument));
  return printable(line.empty() ? call.node : line);
}

void print_to_stdout(const std::string& line) {
  if (std::puts(line.c_str()) < 0 || std::fflush(stdout) != 0) throw Error("cannot write to standard output");
}

void save(const Call& call) {
  const CallArgument& buffer = call.args.front();
  save_array(call.path,
             {buffer.type, buffer.shape, {buffer.bytes.begin(), buffer.bytes.end()}, buffer.structure});
}

void load(const Call& call) {
  const CallArgument& buffer = call.args.front();
  std::ranges::copy(load_array(call.path, {buffer.type, buffer.shape, buffer.structure}).bytes,
                    buffer.bytes.begin());
}

void require_path(const Call& call) {
  if (call.path.empty())
    throw InputError(
        fmt::format("node '{}' needs a 'path', such as \"out/frame_{{launch:04d}}.npy\"", call.node));
}

void vet_save(const Call& call) {
  require_path(call);
  check_savable(call.path, call.args.front().type, call.args.front().shape);
}

std::shared_ptr<const Callback> make(Kind kind, bool repeats, std::function<void(const Call&)> function,
                                     bool takes_locks = false) {
  return std::make_shared<const Callback>(CallSignature{{{kind}}, repeats, takes_locks}, std::move(function));
}

}  // namespace

std::map<std::string, nodes::Callable> builtin_callbacks(const EngineOptions& options) {
  const auto print = [on_print = options.on_print ? options.on_print : print_to_stdout](const Call& call) {
    on_print(line_of(call));
  };
  const auto save_if_allowed = [before_save = options.before_save](const Call& call) {
    if (before_save) before_save(call.path);
    save(call);
  };
  return {
      {"print", {make(Kind::any, true, print, options.on_print_takes_locks)}},
      {"save", {make(Kind::read, false, save_if_allowed), vet_save}},
      {"load", {make(Kind::write, false, load), require_path}},
  };
}

}  // namespace hotgraph::data
