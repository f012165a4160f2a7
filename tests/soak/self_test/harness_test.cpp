#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <set>

#include "tests/soak/harness/soak.hpp"

// The trials here are stand-ins with a known fault, so that finding and shrinking have a known answer.

namespace hotgraph::soak {
namespace {

using model::Kind;

constexpr model::Profile profile{.is_soak = true};

int count_nodes(const model::Nodes& nodes, std::optional<Kind> kind = {}) {
  int count = 0;
  for (const model::Node& node : nodes) {
    count += node.kind == kind.value_or(node.kind) ? 1 : 0;
    for (const model::Nodes& body : node.bodies) count += count_nodes(body, kind);
  }
  return count;
}

bool has_the_fault(const model::Case& subject) {
  const model::Nodes& nodes = subject.pipeline.nodes;
  return count_nodes(nodes, Kind::sweep) > 0 && count_nodes(nodes, Kind::sneak) > 0 &&
         subject.steps.size() >= 2;
}

unsigned first_faulty_seed() {
  unsigned seed = 0;
  while (!has_the_fault(model::make_case(seed, profile))) ++seed;
  return seed;
}

TEST(SoakHarness, CountsThePipelinesThatPass) {
  const Outcome outcome = run_pipelines({profile, 7, 25, 3}, [](const Case&, bool, const model::Log&) {});
  EXPECT_EQ(outcome.passed, 25);
  EXPECT_THAT(outcome.failures, testing::IsEmpty());
}

TEST(SoakHarness, FindsAndShrinksADifferenceAFatalErrorAndACrash) {
  const auto throw_fatal_error = [] {
    DeviceError error{"the context is lost"};
    error.mark_fatal();
    throw DeviceError{error};
  };
  const std::vector<std::pair<std::function<void()>, std::string>> faults{
      {[] { throw std::runtime_error("x differs"); }, "x differs"},
      {throw_fatal_error, "the context is lost"},
      {[] { static_cast<void>(std::raise(SIGKILL)); }, "signal 9"}};
  const unsigned seed = first_faulty_seed();
  for (const auto& fault : faults) {
    const Trial trial = [&](const Case& given, bool optimizes, const model::Log& log) {
      const auto& subject = std::get<model::Case>(given);
      log(fmt::format("{} nodes, {} steps: ", count_nodes(subject.pipeline.nodes), subject.steps.size()));
      if (!optimizes && has_the_fault(subject)) fault.first();
    };
    const Hunt hunt{profile, 0, seed + 1, 2};
    const Outcome outcome = run_pipelines(hunt, trial);
    ASSERT_EQ(outcome.failures.size(), 1);
    EXPECT_EQ(outcome.failures[0].seed, seed);
    EXPECT_FALSE(outcome.failures[0].optimizes);
    EXPECT_THAT(outcome.failures[0].message, testing::HasSubstr(fault.second));

    EXPECT_THAT(shrink_failure(hunt, outcome.failures[0], trial),
                testing::Optional(testing::AllOf(testing::StartsWith("2 nodes, 2 steps: "),
                                                 testing::HasSubstr(fault.second))));
    EXPECT_FALSE(shrink_failure(hunt, {.seed = seed, .optimizes = true}, trial));
  }
}

TEST(SoakHarness, ShrinksAPipelineOfUserKernelsToTheNodeThatFails) {
  const Trial trial = [](const Case& given, bool, const model::Log& log) {
    const auto& subject = std::get<user_kernels::Case>(given);
    log(fmt::format("{} steps\n{}", subject.steps.size(), to_yaml(subject.pipeline)));
    if (has_any(subject.pipeline.nodes, [](const user_kernels::Node& node) { return node.id == "n1"; }))
      throw std::runtime_error("x0 differs");
  };
  const Hunt hunt{profile, 0, 1, 1, Family::user_kernels};
  const Outcome outcome = run_pipelines(hunt, trial);
  ASSERT_EQ(outcome.failures.size(), 1);
  using testing::HasSubstr;
  EXPECT_THAT(shrink_failure(hunt, outcome.failures[0], trial),
              testing::Optional(testing::AllOf(testing::StartsWith("0 steps"), HasSubstr("id: n1,"),
                                               testing::Not(testing::ContainsRegex("id: n[^1]|grid: 0")))));
}

TEST(SoakHarness, AGpuIsGivenEveryKindOfNodeAndEveryElementType) {
  std::set<Kind> kinds;
  std::set<ElementType> types;
  for (unsigned seed = 0; seed < 200; ++seed) {
    const model::Pipeline pipeline = model::make_case(seed, {true, true, true}).pipeline;
    types.insert(pipeline.layout.type);
    for (const model::Node& node : pipeline.nodes) kinds.insert(node.kind);
  }
  EXPECT_EQ(kinds.size(), static_cast<std::size_t>(Kind::plain_for) + 1);
  EXPECT_EQ(types.size(), 14);
}

}  // namespace
}  // namespace hotgraph::soak
