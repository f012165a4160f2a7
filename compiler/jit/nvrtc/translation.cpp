#include "compiler/jit/nvrtc/translation.hpp"

#include <map>
#include <set>
#include <utility>

#include "compiler/jit/nvrtc/nvrtc_log.hpp"
#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

constexpr std::size_t fixed_fields = 4;
constexpr std::size_t fields_per_answer = 3;

std::vector<std::string> open_expressions(const std::vector<Question>& questions,
                                          const std::vector<Answer>& answers) {
  std::set<std::string> expressions;
  for (std::size_t at = 0; at < questions.size(); ++at) {
    if (!answers[at].error.empty()) continue;
    expressions.insert(questions[at].address());
    for (std::string& probe : questions[at].probes()) expressions.insert(std::move(probe));
  }
  return {expressions.begin(), expressions.end()};
}

/// Gives each refused question its error. Returns whether those are all that is wrong.
bool blame_questions(const std::string& log, const std::vector<Question>& questions,
                     std::vector<Answer>& answers) {
  std::multimap<std::string, std::string> errors;
  for (const LogMessage& message : parse_log(log)) {
    if (!message.is_error) continue;
    if (message.name_expression().empty()) return false;
    errors.emplace(message.name_expression(), message.text);
  }
  bool has_blamed = false;
  for (std::size_t at = 0; at < questions.size(); ++at) {
    std::string& blame = answers[at].error;
    for (const std::string& expression : {questions[at].address(), questions[at].probes().front()}) {
      for (auto [error, end] = errors.equal_range(expression); error != end; ++error) {
        has_blamed = has_blamed || blame.empty();
        if (blame.empty() || gives_no_cause(blame)) blame = error->second;
      }
    }
  }
  return has_blamed;
}

}  // namespace

Translation translate(const Nvrtc& nvrtc, const Program& program, const std::vector<Question>& questions) {
  std::vector<Answer> answers(questions.size());
  NvrtcOutput output;
  do {
    output = nvrtc.compile(program, open_expressions(questions, answers));
  } while (!output.succeeded && blame_questions(output.log, questions, answers));

  // LTO-IR is opaque, so its symbols are read from the PTX of a second compile.
  if (output.succeeded && program.format == Code::Format::lto_ir) {
    Program twin = program;
    twin.format = Code::Format::ptx;
    NvrtcOutput readable = nvrtc.compile(twin, open_expressions(questions, answers));
    if (!readable.succeeded) return {.log = std::move(readable.log)};
    output.ptx = std::move(readable.code.bytes);
  }
  for (std::size_t at = 0; at < questions.size(); ++at) {
    answers[at].symbol = output.lowered[questions[at].address()];
    for (const std::string& probe : questions[at].probes())
      answers[at].probe_symbols += output.lowered[probe] + ' ';
  }
  return {std::move(output.code), std::move(output.ptx), std::move(output.log), std::move(answers)};
}

DiskCache::Entry to_entry(const Translation& translation) {
  DiskCache::Entry entry{std::to_string(static_cast<int>(translation.code.format)), translation.code.bytes,
                         translation.separate_ptx, translation.log};
  for (const Answer& answer : translation.answers)
    entry.insert(entry.end(), {answer.symbol, answer.probe_symbols, answer.error});
  return entry;
}

std::optional<Translation> from_entry(DiskCache::Entry entry, std::size_t question_count) {
  if (entry.size() != fixed_fields + fields_per_answer * question_count) return std::nullopt;
  const auto format = static_cast<Code::Format>(leading_number(entry[0]).value_or(0));
  Translation translation{
      {.format = format, .bytes = std::move(entry[1])}, std::move(entry[2]), std::move(entry[3])};
  for (std::size_t at = fixed_fields; at < entry.size(); at += fields_per_answer)
    translation.answers.push_back({entry[at], entry[at + 1], entry[at + 2]});
  return translation;
}

}  // namespace hotgraph::jit
