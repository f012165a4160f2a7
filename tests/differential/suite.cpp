#include "tests/differential/suite.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/cpu/ptx/interpreter.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/support/files.hpp"
#include "tests/runtime/ptx/rig/rig.hpp"

namespace hotgraph::differential {
namespace {

constexpr std::size_t word_bytes = sizeof(Words::value_type);

std::size_t output_words(const Trial& trial) {
  std::size_t words = trial.scratch_words;
  for (const Case& each : trial.cases) words += each.words;
  return words;
}

rig::Call call_of(const std::shared_ptr<runtime::Module>& module, const Trial& trial,
                  const runtime::Span& input, const runtime::Span& output) {
  rig::Call call{module, trial.kernel, trial.grid, trial.block};
  call.reads(input).writes(output).shared_bytes(trial.shared_bytes);
  return trial.cooperative ? call.cooperative() : call;
}

void collect(const Trial& trial, const Words& output, Answers& answers) {
  auto next = output.begin();
  for (const Case& each : trial.cases) {
    answers[each.name] = make_answer({next, next + each.words}, each.tolerance);
    next += each.words;
  }
}

Answers ask_interpreter(const Suite& suite) {
  if (suite.ask) return suite.ask(Backend::cpu);
  const auto module = ptx::load_module({suite.ptx});
  const runtime::Span input = rig::allocate("input", suite.input.size() * word_bytes);
  std::ranges::copy(suite.input, rig::elements<std::uint64_t>(input).begin());
  Answers answers;
  for (const Trial& trial : suite.trials) {
    const runtime::Span output = rig::allocate("output", output_words(trial) * word_bytes);
    EXPECT_EQ(call_of(module, trial, input, output).failure(), "");
    collect(trial, rig::values<std::uint64_t>(output), answers);
  }
  return answers;
}

Answers ask_gpu(const Suite& suite) {
  if (suite.ask) return suite.ask(Backend::cuda);
  const auto gpu = cuda::open_backend({});
  const auto queue = gpu->create_queue();
  const auto upload = [&](const Words& words) {
    const std::size_t bytes = words.size() * word_bytes;
    runtime::Span span{gpu->allocate("words", MemoryKind::device, bytes), 0, bytes};
    queue->write(span, std::as_bytes(std::span{words}));
    return span;
  };
  const auto module = gpu->load({suite.ptx});
  const runtime::Span input = upload(suite.input);
  Answers answers;
  for (const Trial& trial : suite.trials) {
    SCOPED_TRACE(trial.kernel);
    Words words(output_words(trial));
    const runtime::Span output = upload(words);
    queue->run(trial.kernel, {call_of(module, trial, input, output).op(), true});
    queue->read(output, std::as_writable_bytes(std::span{words}));
    collect(trial, words, answers);
  }
  return answers;
}

Answers reference_for(const Suite& suite) {
  const std::vector<runtime::DeviceInfo> gpus = cuda::probe_driver().devices;
  if (!gpus.empty() && (suite.architecture == 0 || suite.architecture == gpus[0].architecture))
    return ask_gpu(suite);
  const char* const folder = std::getenv("HOTGRAPH_REPLAY");
  const std::string file = suite.name + ".txt";
  return parse_answers(folder != nullptr ? read_file(std::filesystem::path{folder} / file)
                                         : read_test_file("recordings/" + file));
}

void record(const Suite& suite, const Answers& answers, const std::filesystem::path& folder) {
  write_file(folder / "full" / (suite.name + ".txt"), {format_answers(answers)});
  write_file(folder / "full" / (suite.name + ".ptx"), {suite.ptx.bytes});
  Answers compact;
  for (const Trial& trial : suite.trials) {
    for (const Case& each : trial.cases) {
      const auto found = answers.find(each.name);
      if (found != answers.end())
        compact[each.name] = each.tolerance.exact() ? Answer{found->second.hash} : found->second;
    }
  }
  write_file(folder / (suite.name + ".txt"), {format_answers(compact)});
}

void compare(const Suite& suite, const Case& each, const Answer& actual, const Answer& expected) {
  constexpr std::size_t most_shown = 4;
  const auto indices = differences(actual, expected, each.tolerance);
  if (!indices) FAIL() << each.description << ": the results are not the GPU's";
  if (indices->empty()) return;
  std::string report = fmt::format("{}: {} results differ", each.description, indices->size());
  for (const std::size_t i : std::span{*indices}.first(std::min(most_shown, indices->size()))) {
    report += fmt::format("\n  [{}]", i);
    for (const std::size_t start : each.inputs) report += fmt::format(" {:x}", suite.input[start + i]);
    report += fmt::format(" gives {:x}, on the GPU {:x}", actual.words[i], expected.words[i]);
  }
  FAIL() << report;
}

}  // namespace

std::string read_test_file(const std::string& name) {
  return read_file(HOTGRAPH_SOURCE_DIR "/tests/differential/" + name);
}

void expect_same_as_gpu(const Suite& suite) {
  const Answers actual = ask_interpreter(suite);
  const Answers expected = reference_for(suite);
  if (const char* folder = std::getenv("HOTGRAPH_RECORD")) record(suite, expected, folder);
  for (const Trial& trial : suite.trials) {
    for (const Case& each : trial.cases) {
      if (expected.contains(each.name)) {
        compare(suite, each, actual.at(each.name), expected.at(each.name));
      } else {
        ADD_FAILURE() << each.description << ": there is no answer; record one on a GPU";
      }
    }
  }
}

}  // namespace hotgraph::differential
