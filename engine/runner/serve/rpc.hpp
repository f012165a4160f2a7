#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "engine/runner/report/json.hpp"
#include "hotgraph/error.hpp"

// JSON-RPC 2.0, one message a line. It knows no method.

namespace hotgraph::runner::rpc {

struct Line {
  std::string text{};  ///< Without its line end; empty when it is too long.
  bool too_long{};
};

/// Reads lines from a descriptor that it does not own, holding no more than `limit` bytes of any.
class LineReader {
 public:
  LineReader(int descriptor, std::size_t limit) : descriptor_(descriptor), limit_(limit) {}

  /// Waits for a line. Nothing once the input has ended or broken, or a stop was asked for.
  [[nodiscard]] std::optional<Line> next();

 private:
  bool refill();

  int descriptor_;
  std::size_t limit_;
  std::string chunk_;
  std::size_t taken_ = 0;
};

inline constexpr std::size_t longest_line = std::size_t{64} << 20U;

enum class Code {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  internal_error = -32603,
  failed = -32000,
  pipeline_error = -32001,
  update_refused = -32002,
  launch_failed = -32003,
};

/// A failure whose code does not follow from the type of a library error.
class Failure : public Error {
 public:
  Failure(Code code, std::string message) : Error(std::move(message)), code_(code) {}
  [[nodiscard]] Code code() const { return code_; }

 private:
  Code code_;
};

struct Request {
  const std::string& method;
  const nlohmann::json& params;  ///< An object or a list.
  bool wants_reply;
};

/// Gives the result, or throws.
using Handler = std::function<Json(const Request& request)>;
using Send = std::function<void(std::string_view text)>;

/// Handles the request or batch on one line, and sends the line that answers it, if any, in pieces.
void answer(const Line& line, const Handler& handle, const Send& send);

/// Throws a `Failure` for bad syntax or deep nesting.
[[nodiscard]] nlohmann::json parse(std::string_view text);

}  // namespace hotgraph::runner::rpc
