#include "engine/runner/serve/methods.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <filesystem>

#include "engine/runner/frames/source_files.hpp"
#include "engine/runner/launcher.hpp"
#include "engine/runner/report/json.hpp"
#include "engine/runner/report/wording.hpp"
#include "engine/runner/serve/from_json.hpp"
#include "engine/runner/serve/status.hpp"
#include "engine/runner/system/descriptor.hpp"
#include "engine/runner/system/interrupts.hpp"
#include "hotgraph/array_files.hpp"

namespace hotgraph::runner {
namespace {

using nlohmann::json;

/// One call of a method. Only those that sync take the player's turn, so a slow update holds up no launch.
class MethodCall {
 public:
  MethodCall(LiveSession& session, const rpc::Request& request, Caller& caller)
      : session_(session),
        graph_(session.graph()),
        update_options_{.allow_rebuild = session.options().allow_rebuild},
        request_(request),
        params_(request.params),
        caller_(caller) {}

  rpc::Result set() {
    ParamValues values;
    for (const auto& entry : params_.items())
      values.emplace_back(entry.key(), to_value(entry.key(), entry.value()));
    return to_json(graph_.set(values, update_options_));
  }

  rpc::Result update_node() {
    const NodeView node = graph_[text("node")];
    json fields = params_;
    fields.erase("node");
    return to_json(node.update(to_field(fields), update_options_));
  }

  rpc::Result enable_node() {
    allow({"node", "enabled"});
    const NodeView node = graph_[text("node")];
    return to_json(flag("enabled", true) ? node.enable(update_options_) : node.disable(update_options_));
  }

  rpc::Result reload() {
    allow({});
    return to_json(session_.reloader().reload());
  }

  rpc::Result launch() {
    allow({"count", "step"});
    Launcher launcher(graph_, flag("step"), &session_.updates());
    for (auto left = static_cast<std::uint64_t>(whole("count", 1)); left > 0;) {
      const auto turn = session_.player().take_turn();
      left -= launcher.launch_batch(left);
      if (launcher.ended()) return Json::object({{"ended", true}});
      if (left > 0) check_client();
    }
    return Json::object();
  }

  rpc::Result pause() {
    allow({});
    session_.player().pause();
    return Json::object();
  }

  rpc::Result resume() {
    allow({});
    session_.player().resume();
    session_.wake();
    return Json::object();
  }

  rpc::Result step() {
    allow({});
    const bool is_written = session_.player().step([this] { check_client(); });
    session_.wake();
    return is_written ? Json::object() : Json::object({{"written", false}});
  }

  rpc::Result read() {
    allow({"buffer", "path", "binary"});
    const std::string name = text("buffer");
    const bool binary = wants_bytes();
    const auto path = find("path") != nullptr ? std::optional{text("path")} : std::nullopt;
    if (binary && path) throw InputError("'read' takes either 'binary' or 'path'");
    auto turn = session_.player().take_turn();
    // Only the graph's own save gives up on a pipe with no reader when a signal comes.
    if (std::error_code unknown; path && std::filesystem::is_fifo(*path, unknown)) {
      graph_.save(name, *path);
      const BufferInfo buffer = graph_.describe(name);
      return layout_json(buffer.type, buffer.shape, buffer.structure.get()).add("path", *path);
    }
    Array array = graph_.read(name);
    turn.unlock();
    if (path) {
      source_files::refuse_overwriting(*path, "it");
      save_array(*path, array);
      return layout_json(array.type, array.shape, array.structure.get()).add("path", *path);
    }
    if (!binary) return to_json(array);
    return {layout_json(array.type, array.shape, array.structure.get()), std::move(array.bytes)};
  }

  rpc::Result write() {
    allow({"buffer", "values", "path"});
    const std::string name = text("buffer");
    const json* const values = find("values");
    const bool has_path = find("path") != nullptr;
    if (int{values != nullptr} + int{has_path} + int{request_.payload != nullptr} != 1)
      throw InputError("'write' needs either 'values' or 'path', or else the request's 'bytes'");
    if (has_path) {
      graph_.load(name, text("path"));
    } else if (values != nullptr) {
      graph_.write(name, to_array(*values, graph_.describe(name)));
    } else {
      write_payload(name);
    }
    return Json::object();
  }

  rpc::Result preview() {
    allow({"buffer", "width", "height", "binary"});
    const PreviewSize usual;
    const bool binary = wants_bytes();
    if (!caller_.previewer) caller_.previewer.emplace(graph_);
    Preview preview =
        caller_.previewer->take(text("buffer"), {whole("width", usual.width), whole("height", usual.height)});
    const Json result = preview_json(preview, !binary);
    return {result, binary ? std::optional{std::move(preview.values.bytes)} : std::nullopt};
  }

  rpc::Result status() {
    allow({"times"});
    return status_json(session_, flag("times"));
  }

  rpc::Result reset() {
    allow({"buffers"});
    const json* const buffers = find("buffers");
    if (buffers == nullptr) {
      graph_.reset();
    } else if (buffers->is_array() && std::ranges::all_of(*buffers, &json::is_string)) {
      graph_.reset(buffers->get<std::vector<std::string>>());
    } else {
      refuse("buffers", "a list of names");
    }
    return Json::object();
  }

  rpc::Result stats() {
    allow({});
    return to_json(graph_.stats());
  }

  rpc::Result describe() {
    allow({});
    return to_json(graph_.describe());
  }

 private:
  /// The size is checked first, so that a client cannot make the server allocate more than the buffer has.
  void write_payload(const std::string& name) {
    const BufferInfo buffer = graph_.describe(name);
    const std::size_t size = buffer.bytes();
    if (request_.payload->size() != size) {
      throw InputError(fmt::format("buffer '{}' is {}{} and takes {} bytes, not {}", name,
                                   to_string(buffer.type), to_string(buffer.shape), size,
                                   request_.payload->size()));
    }
    graph_.write_from(name, buffer.type, request_.payload->take());
  }

  void check_client() const {
    interrupts::check();
    if (request_.wants_reply && reader_is_gone(caller_.descriptor)) throw Cancelled();
  }

  void allow(const std::vector<std::string>& keys) const {
    for (const auto& entry : params_.items()) {
      if (std::ranges::count(keys, entry.key()) != 0) continue;
      throw InputError(fmt::format("'{}' has no param '{}'; it takes {}", request_.method, entry.key(),
                                   keys.empty() ? "none" : listed(keys)));
    }
  }

  [[nodiscard]] const json* find(const char* key) const {
    const auto found = params_.find(key);
    return found == params_.end() ? nullptr : &*found;
  }

  [[nodiscard]] std::string text(const char* key) const {
    const json* const value = find(key);
    if (value == nullptr) throw InputError(fmt::format("'{}' needs the param '{}'", request_.method, key));
    if (!value->is_string()) refuse(key, "a string");
    return value->get<std::string>();
  }

  [[nodiscard]] bool flag(const char* key, bool otherwise = false) const {
    const json* const value = find(key);
    if (value != nullptr && !value->is_boolean()) refuse(key, "true or false");
    return value == nullptr ? otherwise : value->get<bool>();
  }

  [[nodiscard]] std::int64_t whole(const char* key, std::int64_t otherwise) const {
    const json* const value = find(key);
    if (value == nullptr) return otherwise;
    const auto number = value->is_number() ? to_value(key, *value).to_int() : std::nullopt;
    if (number.value_or(-1) < 0) refuse(key, "a whole number from 0");
    return *number;
  }

  [[nodiscard]] bool wants_bytes() const {
    if (flag("binary") && request_.in_batch) throw InputError("'binary' cannot be used in a batch");
    return flag("binary");
  }

  [[noreturn]] void refuse(const char* key, std::string_view wanted) const {
    throw InputError(fmt::format("'{}' must be {}, not {}", key, wanted, excerpt(*find(key))));
  }

  LiveSession& session_;
  Graph& graph_;
  UpdateOptions update_options_;
  const rpc::Request& request_;
  const json& params_;
  Caller& caller_;
};

struct Method {
  std::string_view name;
  rpc::Result (MethodCall::*run)();
  bool changes_graph{};
  bool on_panel{};
};

constexpr std::array<Method, 15> methods{{
    {.name = "set", .run = &MethodCall::set, .changes_graph = true, .on_panel = true},
    {.name = "update_node", .run = &MethodCall::update_node, .changes_graph = true},
    {.name = "enable_node", .run = &MethodCall::enable_node, .changes_graph = true, .on_panel = true},
    {.name = "reload", .run = &MethodCall::reload, .changes_graph = true},
    {.name = "launch", .run = &MethodCall::launch},
    {.name = "pause", .run = &MethodCall::pause, .on_panel = true},
    {.name = "resume", .run = &MethodCall::resume, .on_panel = true},
    {.name = "step", .run = &MethodCall::step, .on_panel = true},
    {.name = "read", .run = &MethodCall::read},
    {.name = "write", .run = &MethodCall::write},
    {.name = "preview", .run = &MethodCall::preview, .on_panel = true},
    {.name = "reset", .run = &MethodCall::reset, .changes_graph = true, .on_panel = true},
    {.name = "status", .run = &MethodCall::status, .on_panel = true},
    {.name = "stats", .run = &MethodCall::stats, .on_panel = true},
    {.name = "describe", .run = &MethodCall::describe, .on_panel = true},
}};

const Method& find_method(const std::string& name, bool for_panel) {
  std::vector<std::string_view> known;
  for (const Method& method : methods) {
    if (for_panel && !method.on_panel) continue;
    if (method.name == name) return method;
    known.push_back(method.name);
  }
  throw rpc::Failure(rpc::Code::method_not_found,
                     fmt::format("{} no method '{}'; the methods are {}",
                                 for_panel ? "the panel has" : "there is", name, fmt::join(known, ", ")));
}

}  // namespace

rpc::Result call_method(LiveSession& session, const rpc::Request& request, Caller& caller) {
  const Method& method = find_method(request.method, caller.is_panel);
  if (!request.params.is_object()) throw InputError("params go by name, in an object");
  if (request.payload != nullptr && method.run != &MethodCall::write)
    throw InputError(fmt::format("'{}' takes no 'bytes'", request.method));
  interrupts::check();
  MethodCall call(session, request, caller);
  if (!method.changes_graph) return (call.*method.run)();
  rpc::Result result = [&] {
    const UpdateCounter::Scope update(session.updates());
    return (call.*method.run)();
  }();
  session.player().retry();
  session.wake();
  return result;
}

}  // namespace hotgraph::runner
