#include "compiler/jit/nvrtc/nvrtc_log.hpp"

#include <optional>
#include <utility>

#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

constexpr std::string_view excerpt_indent = "  ";

struct Heading {
  LogMessage message;
  bool is_note;
};

/// `FILE(LINE): error #20-D: TEXT`. The file's name may hold anything, brackets too.
std::optional<Heading> parse_heading(std::string_view line) {
  for (std::size_t close = line.find("): "); close != nowhere; close = line.find("): ", close + 1)) {
    const std::size_t open = line.rfind('(', close);
    const std::size_t colon = line.find(": ", close + 3);
    if (open == nowhere || colon == nowhere) continue;
    const auto number = leading_number(line.substr(open + 1));
    const std::string_view label = line.substr(close + 3, colon - close - 3);
    const std::string_view severity = label.substr(0, label.find(" #"));
    const bool is_error = is_one_of(severity, {"error", "catastrophic error", "internal error", "Error"});
    if (!number || !(is_error || is_one_of(severity, {"warning", "Warning", "remark", "note"}))) continue;
    return Heading{{.is_error = is_error,
                    .file = std::string{line.substr(0, open)},
                    .line = static_cast<int>(*number),
                    .text = std::string{line.substr(colon + 2)}},
                   severity == "note"};
  }
  return std::nullopt;
}

/// `nvrtc: error: TEXT`, `ptxas fatal   : TEXT` and the like. Nothing for a summary line.
std::optional<LogMessage> parse_unplaced(std::string_view line) {
  if (contains(line, "Ptx assembly aborted")) return std::nullopt;
  for (const std::string_view severity : {"error", "Error", "fatal", "warning", "Warning", "info"}) {
    const std::size_t at = line.find(severity);
    if (at == nowhere) continue;
    std::string_view text = trim(line.substr(at + severity.size()));
    if (!consume(text, ":")) continue;
    return LogMessage{.is_error = is_one_of(severity, {"error", "Error", "fatal"}),
                      .text = std::string{trim(text)},
                      .is_at_end = line.starts_with("At end of source")};
  }
  return std::nullopt;
}

}  // namespace

std::string_view LogMessage::name_expression() const {
  std::string_view expression = source_line;
  return file == "__nv_name_map" && consume(expression, "#pragma nv_mangled_name ") ? expression : "";
}

std::vector<LogMessage> parse_log(std::string_view log) {
  const std::vector<std::string_view> lines = split(log, '\n');
  std::vector<LogMessage> messages;
  bool in_note = false;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    std::string_view line = lines[at];
    const bool is_excerpt = at + 1 < lines.size() && trim(lines[at + 1]) == "^";
    if (is_excerpt && consume(line, excerpt_indent)) {
      const std::size_t marker = lines[++at].find('^');
      if (messages.empty() || in_note) continue;
      messages.back().source_line = line;
      messages.back().column = static_cast<int>(marker - std::min(marker, excerpt_indent.size())) + 1;
    } else if (is_space(line[0])) {
      const bool is_summary = contains(line, "detected in the compilation") || trim(line).size() < 2;
      if (!messages.empty() && !is_summary) messages.back().notes.emplace_back(trim(line));
    } else if (std::optional<Heading> heading = parse_heading(line)) {
      in_note = heading->is_note;
      if (!in_note) messages.push_back(std::move(heading->message));
      if (in_note && !messages.empty()) messages.back().notes.push_back(std::move(heading->message.text));
    } else if (std::optional<LogMessage> message = parse_unplaced(line)) {
      in_note = false;
      messages.push_back(std::move(*message));
    }
  }
  return messages;
}

}  // namespace hotgraph::jit
