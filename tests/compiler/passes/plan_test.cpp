#include <gmock/gmock.h>

#include "compiler/ir/printer.hpp"
#include "dsl/yaml/parse.hpp"
#include "engine/instance/draft.hpp"

namespace hotgraph::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class PlanTest : public testing::Test {
 protected:
  /// A copy of a plan that is ready to bind. The original is gone, and so are its text and its edit.
  PlanTest() {
    Definition definition;
    Diagnostics diagnostics;
    definition.read({.root = dsl::parse_yaml("p.yaml", R"(
      params: {step: 1}
      buffers: {x: {type: i32, shape: 2}}
      nodes: [{id: add, map: x = x + 100}, {id: again, map: x = x * 2}])")},
                    diagnostics);
    definition.edit("add", {Field::parse("{map: x = x + step}")});
    RankValidator ranks{Communicator{}};
    Draft draft{session_, {std::move(definition)}, nullptr, ranks, code_, diagnostics};
    while (!passes::run_passes(draft.compilation, "compile-generated"))
      code_.compile_lacking(
          [&](auto requests, Diagnostics& mistakes) { return session_.compile(requests, mistakes); });
    program_.plan = draft.program->plan;
  }

  std::unique_ptr<Instance> instantiate(Program& program) {
    Diagnostics diagnostics;
    auto instance = std::make_unique<Instance>(session_, program, nullptr, diagnostics);
    const EngineCatalog catalog{session_, program.spec.definition};
    passes::Compilation compilation{.edits = program.spec.definition.edits,
                                    .overrides = program.spec.overrides,
                                    .catalog = catalog,
                                    .code = code_,
                                    .resources = [&]() -> ir::Resources& { return *instance; },
                                    .plan = program.plan};
    passes::bind(compilation);
    (void)instance->fill_new_memory(nullptr);
    instance->executable = session_.queue().instantiate(std::move(compilation.ops));
    return instance;
  }

  std::array<int, 2> launch_and_read(Instance& instance) {
    instance.executable->launch({});
    std::array<int, 2> x{};
    session_.queue().read(instance.storage[0].span(), std::as_writable_bytes(std::span{x}));
    return x;
  }

  Session session_ =
      Session::live(std::make_shared<EngineState>(EngineOptions{.backend = Backend::cpu}), true);
  passes::CodeStore code_;
  Program program_;
};

TEST_F(PlanTest, SeveralInstancesShareOne) {
  const auto first = instantiate(program_);
  const auto second = instantiate(program_);

  EXPECT_THAT(launch_and_read(*first), ElementsAre(2, 2));
  EXPECT_THAT(launch_and_read(*first), ElementsAre(6, 6));
  EXPECT_THAT(launch_and_read(*second), ElementsAre(2, 2));
}

TEST_F(PlanTest, ACopyHasValuesOfItsOwn) {
  Program other = program_;
  ir::DirtySet dirty;
  ir::Journal journal;
  other.plan.values.assign(other.plan.find("step"), 5, dirty, journal);

  EXPECT_THAT(launch_and_read(*instantiate(other)), ElementsAre(10, 10));
  EXPECT_THAT(launch_and_read(*instantiate(program_)), ElementsAre(2, 2));
}

TEST_F(PlanTest, ASymbolStandsForOneSource) {
  ir::Plan& plan = program_.plan;
  const ir::KernelId first = plan.add_kernel({.symbol = "count", .source = "one"});
  EXPECT_EQ(plan.add_kernel({.symbol = "count", .source = "one"}), first);
  EXPECT_THAT([&] { plan.add_kernel({.symbol = "count", .source = "other"}); },
              ThrowsMessage<Error>(HasSubstr("different sources are named 'count'")));
}

TEST_F(PlanTest, TheVerifierNamesWhatAPassHasBroken) {
  const auto broken = [&](const auto& damage) {
    return [plan = program_.plan, damage]() mutable {
      damage(plan);
      ir::verify(plan);
    };
  };
  const auto expect_refusal = [](const std::function<void()>& verify, const char* rule) {
    EXPECT_THAT(verify, ThrowsMessage<Error>(HasSubstr(rule)));
  };
  EXPECT_NO_THROW(ir::verify(program_.plan));
  expect_refusal(broken([](ir::Plan& plan) { plan.nodes[0].parent = 1; }), "node 0: it must lie inside");
  expect_refusal(broken([](ir::Plan& plan) { plan.nodes[1].path = "other"; }),
                 "node 1: it must be found by its path");
  expect_refusal(broken([](ir::Plan& plan) { plan.edges = {{1, 0}}; }), "edge 0: it must run down");
  expect_refusal(broken([](ir::Plan& plan) { plan.schedule.dependencies[0] = {1}; }),
                 "op 0: it may depend only on earlier");
  expect_refusal(broken([](ir::Plan& plan) { plan.schedule.is_chained[1] = false; }),
                 "op 1: the ops of a fusion must be chained");
}

}  // namespace
}  // namespace hotgraph::detail
