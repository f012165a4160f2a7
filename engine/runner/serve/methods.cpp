#include "engine/runner/serve/methods.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "engine/runner/launcher.hpp"
#include "engine/runner/report/json.hpp"
#include "engine/runner/report/wording.hpp"
#include "engine/runner/serve/from_json.hpp"
#include "engine/runner/system/descriptor.hpp"
#include "engine/runner/system/interrupts.hpp"

namespace hotgraph::runner {
namespace {

using nlohmann::json;

/// One call of a method. It has the graph to itself, apart from a reload and between batches of launches.
class MethodCall {
 public:
  MethodCall(ServedGraph& served, const rpc::Request& request, int client)
      : turn_(served.mutex),
        graph_(served.graph),
        update_options_(served.update_options),
        request_(request),
        params_(request.params),
        client_(client) {}

  Json set() {
    ParamValues values;
    for (const auto& entry : params_.items())
      values.emplace_back(entry.key(), to_value(entry.key(), entry.value()));
    return to_json(graph_.set(values, update_options_));
  }

  Json update_node() {
    const NodeView node = graph_[text("node")];
    json fields = params_;
    fields.erase("node");
    return to_json(node.update(to_field(fields), update_options_));
  }

  Json reload() {
    allow({});
    // Other clients go on with the old graph while it compiles.
    turn_.unlock();
    return to_json(graph_.reload());
  }

  Json launch() {
    allow({"count", "step"});
    const json* const step = find("step");
    if (step != nullptr && !step->is_boolean()) refuse("step", "true or false");
    Launcher launcher(graph_, step != nullptr && step->get<bool>());
    for (std::uint64_t left = count(); left > 0;) {
      left -= launcher.launch_batch(left);
      if (left == 0) break;
      if (request_.wants_reply && reader_is_gone(client_)) throw Cancelled();
      // Other clients get their turn between batches.
      turn_.unlock();
      turn_.lock();
    }
    return Json::object();
  }

  Json read() {
    allow({"buffer", "path"});
    const std::string name = text("buffer");
    if (find("path") == nullptr) return to_json(graph_.read(name));
    graph_.save(name, text("path"));
    const BufferInfo buffer = graph_.describe(name);
    return layout_json(buffer.type, buffer.shape, buffer.structure.get()).add("path", text("path"));
  }

  Json write() {
    allow({"buffer", "values", "path"});
    const std::string name = text("buffer");
    const json* const values = find("values");
    if ((values == nullptr) == (find("path") == nullptr))
      throw InputError("'write' needs either 'values' or 'path'");
    if (values == nullptr) {
      graph_.load(name, text("path"));
    } else {
      graph_.write(name, to_array(*values, graph_.describe(name)));
    }
    return Json::object();
  }

  Json reset() {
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

  Json stats() {
    allow({});
    return to_json(graph_.stats());
  }

  Json describe() {
    allow({});
    return to_json(graph_.describe());
  }

 private:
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

  [[nodiscard]] std::uint64_t count() const {
    const json* const value = find("count");
    if (value == nullptr) return 1;
    const auto whole = value->is_number() ? to_value("count", *value).to_int() : std::nullopt;
    if (whole.value_or(-1) < 0) refuse("count", "a whole number from 0");
    return static_cast<std::uint64_t>(*whole);
  }

  [[noreturn]] void refuse(const char* key, std::string_view wanted) const {
    throw InputError(fmt::format("'{}' must be {}, not {}", key, wanted, excerpt(*find(key))));
  }

  std::unique_lock<FairMutex> turn_;
  Graph& graph_;
  UpdateOptions update_options_;
  const rpc::Request& request_;
  const json& params_;
  int client_;
};

struct Method {
  std::string_view name;
  Json (MethodCall::*run)();
};

constexpr std::array<Method, 9> methods{{
    {"set", &MethodCall::set},
    {"update_node", &MethodCall::update_node},
    {"reload", &MethodCall::reload},
    {"launch", &MethodCall::launch},
    {"read", &MethodCall::read},
    {"write", &MethodCall::write},
    {"reset", &MethodCall::reset},
    {"stats", &MethodCall::stats},
    {"describe", &MethodCall::describe},
}};

const Method& find_method(const std::string& name) {
  std::vector<std::string> known;
  for (const Method& method : methods) {
    if (method.name == name) return method;
    known.emplace_back(method.name);
  }
  throw rpc::Failure(rpc::Code::method_not_found,
                     fmt::format("there is no method '{}'; the methods are {}", name, listed(known)));
}

}  // namespace

Json call_method(ServedGraph& served, const rpc::Request& request, int client) {
  const Method& method = find_method(request.method);
  if (!request.params.is_object()) throw InputError("params go by name, in an object");
  MethodCall call(served, request, client);
  interrupts::check();
  return (call.*method.run)();
}

}  // namespace hotgraph::runner
