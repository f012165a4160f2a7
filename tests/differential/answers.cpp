#include "tests/differential/answers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <sstream>

#include "runtime/cpu/ptx/instructions/float_rules.hpp"

namespace hotgraph::differential {
namespace {

using ptx::Type;

template <class Range>
std::uint64_t mix(const Range& values) {
  std::uint64_t hash = 0;
  for (const auto value : values) {
    hash = (hash + static_cast<std::uint64_t>(value) + 1) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 29;
  }
  return hash;
}

double value_of(std::uint64_t bits, Type type) {
  if (type == Type::f64) return std::bit_cast<double>(bits);
  if (type == Type::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return ptx::decode_half(static_cast<std::uint16_t>(bits), type, false);
}

bool close(std::uint64_t a, std::uint64_t b, const Tolerance& tolerance) {
  if (a == b || tolerance.exact()) return a == b;
  if (tolerance.type == Type::f16x2) {
    const Tolerance each{Type::f16, tolerance.ulps, tolerance.absolute};
    return close(a >> 16, b >> 16, each) && close(a & 0xFFFF, b & 0xFFFF, each);
  }
  const double x = value_of(a, tolerance.type);
  const double y = value_of(b, tolerance.type);
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y);
  const bool neighbours =
      std::signbit(x) == std::signbit(y) && std::max(a, b) - std::min(a, b) <= tolerance.ulps;
  return neighbours || std::abs(x - y) < tolerance.absolute;
}

}  // namespace

std::uint64_t hash_of(const std::string& text) { return mix(text); }

Answer make_answer(Words words, const Tolerance& tolerance) {
  // Which `f64` NaN comes out is the host's choice.
  for (std::uint64_t& word : words) {
    if (tolerance.type == Type::f64 && std::isnan(std::bit_cast<double>(word))) word = 0x7FF8000000000000;
  }
  return {mix(words), std::move(words)};
}

std::optional<std::vector<std::size_t>> differences(const Answer& actual, const Answer& expected,
                                                    const Tolerance& tolerance) {
  std::vector<std::size_t> indices;
  if (actual.hash == expected.hash) return indices;
  if (actual.words.size() != expected.words.size()) return std::nullopt;
  for (std::size_t i = 0; i < actual.words.size(); ++i) {
    if (!close(actual.words[i], expected.words[i], tolerance)) indices.push_back(i);
  }
  return indices;
}

std::string format_answers(const Answers& answers) {
  std::string text;
  for (const auto& [name, answer] : answers) {
    text += fmt::format("{} {:x}", name, answer.hash);
    for (const std::uint64_t word : answer.words) text += fmt::format(" {:x}", word);
    text += '\n';
  }
  return text;
}

Answers parse_answers(const std::string& text) {
  Answers answers;
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields{line};
    std::string name;
    fields >> name;
    Answer& answer = answers[name];
    fields >> std::hex >> answer.hash;
    for (std::uint64_t word = 0; fields >> word;) answer.words.push_back(word);
  }
  return answers;
}

}  // namespace hotgraph::differential
