#include "dsl/edits.hpp"

#include "compiler/nodes/kernel.hpp"
#include "tests/dsl/reading.hpp"

namespace hotgraph::dsl {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Optional;

class EditsTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(reading_.errors, ""); }

  NodePtr find(const char* path) const { return find_node(*reading_.document, edits_, path); }

  const nodes::KernelNode& kernel() const { return *find("scale")->as<nodes::KernelNode>(); }

  /// The texts of the node's expressions, in the order in which its kind reads them.
  std::vector<std::string> expressions(const char* path) const {
    std::vector<std::string> texts;
    for (const auto& expression : find(path)->expressions) texts.push_back(expression.second->text);
    return texts;
  }

  void edit(const char* path, const char* fields) {
    const Document& document = *reading_.document;
    store_edit(document, edits_, path, edit_node(document, edits_, path, *parse_yaml("edit", fields)));
  }

  std::string refusal(const char* path, const char* fields) {
    return error_of([&] { edit(path, fields); });
  }

  const Reading reading_ = read_text(R"(
    params: {n: 4}
    modules: {blas: {file: blas.cu}}
    buffers: {x: &v {type: f32, shape: n}, y: *v}
    graphs:
      step: {buffers: [dst], params: {alpha: 1}, nodes: [{id: fill, memset: {to: dst, value: alpha}}]}
      other: {buffers: [dst], nodes: [{id: fill, memset: {to: dst, value: 7}}]}
      noisy: {nodes: [{host: print}]}
    nodes:
      - {id: even, graph: step, with: {dst: x, alpha: 2}}
      - {id: even-more, graph: step, with: {dst: y}}
      - {id: scale, kernel: saxpy, module: blas, threads: n, block: 64, args: [n, x], after: [even]}
      - {id: layer, for: k, to: 3, nodes: [{id: fill, memset: {to: x, value: k}}]}
      - {id: branch, if: n > 1, then: [], else: [{id: child, graph: other, with: {dst: x}}]})");
  Edits edits_;
};

TEST_F(EditsTest, APathLeadsThroughGraphsLoopsAndBranches) {
  EXPECT_EQ(expressions("even/fill").back(), "alpha");
  EXPECT_EQ(expressions("layer[99]/fill").back(), "k");
  EXPECT_EQ(expressions("branch/child/fill").back(), "7");
}

TEST_F(EditsTest, AWrongPathSaysWhatIsWrongWithIt) {
  const auto failure = [&](const char* path) { return error_of([&] { find(path); }); };
  EXPECT_EQ(failure("scael"), "there is no node 'scael'; did you mean 'scale'?");
  EXPECT_EQ(failure("even/fil"), "there is no node 'even/fil'; did you mean 'fill'?");
  EXPECT_THAT(failure("scale/x"), HasSubstr("'scale' holds no other nodes"));
  EXPECT_THAT(failure("even[0]/fill"), HasSubstr("'even' is not a `for`"));
  for (const char* path :
       {"layer/fill", "layer[1]", "layer[01]/fill", "layer[]/fill", "layer[-1]/fill", "layer[1/fill"}) {
    EXPECT_THAT(failure(path), HasSubstr("paths like 'layer[0]/id'")) << path;
  }
  for (const char* path : {"", "/", "even/"})
    EXPECT_THAT(failure(path), HasSubstr("there is no node")) << path;
}

TEST_F(EditsTest, EditsAddUpAndLeaveOtherFieldsAlone) {
  edit("scale", "{grid: n // 2, enabled: launch > 0}");
  edit("scale", "{block: null, shared: null, kernel: saxpy}");

  EXPECT_FALSE(kernel().counts_threads);
  EXPECT_EQ(kernel().extent.at(0)->text, "n // 2");
  EXPECT_THAT(kernel().block, IsEmpty());
  EXPECT_EQ(kernel().args.size(), 2);
  EXPECT_TRUE(kernel().module);
  EXPECT_EQ(find("scale")->enabled->text, "launch > 0");
  EXPECT_THAT(find("scale")->after, Optional(ElementsAre(0)));
}

TEST_F(EditsTest, ANewKernelDropsItsModule) {
  edit("scale", "{kernel: daxpy}");
  EXPECT_FALSE(kernel().module);
}

TEST_F(EditsTest, AnInnerEditSeesItsScopeAndHoldsForOneUse) {
  edit("even/fill", "{memset: {value: alpha + n}}");
  edit("layer[1]/fill", "{memset: {value: 2 * k}}");

  EXPECT_EQ(expressions("even/fill").back(), "alpha + n");
  EXPECT_EQ(expressions("even/fill").front(), "dst");
  EXPECT_EQ(expressions("even-more/fill").back(), "alpha");
  EXPECT_EQ(expressions("layer[1]/fill").back(), "2 * k");
  EXPECT_EQ(expressions("layer[2]/fill").back(), "k");
}

TEST_F(EditsTest, ControlFlowKeepsItsInnerNodes) {
  const NodePtr child = find("branch/child");

  edit("branch", "{if: 'x[0] > 0'}");

  EXPECT_EQ(find("branch")->source->find("if")->text, "x[0] > 0");
  EXPECT_THAT(find("branch")->lists, ElementsAre(IsEmpty(), ElementsAre(child)));
  EXPECT_EQ(find("branch/child"), child);
}

TEST_F(EditsTest, BindingsAreEditedOneByOne) {
  edit("even/fill", "{enabled: false}");
  edit("even", "{with: {dst: y}}");
  EXPECT_EQ(expressions("even").size(), 2);

  edit("even", "{with: {alpha: null}}");

  ASSERT_EQ(expressions("even").size(), 1);
  EXPECT_EQ(expressions("even")[0], "y");
  EXPECT_TRUE(find("even/fill")->enabled);
}

TEST_F(EditsTest, ANewGraphDropsTheBindingsAndEditsOfTheOldOne) {
  edit("even/fill", "{enabled: false}");
  edit("even-more/fill", "{enabled: false}");

  edit("even", "{graph: other}");

  EXPECT_EQ(expressions("even").size(), 1);
  EXPECT_EQ(expressions("even/fill").back(), "7");
  EXPECT_THAT(edits_, ElementsAre(Key("even"), Key("even-more/fill")));
}

TEST_F(EditsTest, DisablingLeavesTheConditionAsItIs) {
  edit("scale", "{enabled: n > 2}");
  const ExprPtr condition = find("scale")->enabled;

  edits_["scale"] = switch_node(*reading_.document, edits_, "scale", false);
  EXPECT_EQ(find("scale")->enabled, condition);
  EXPECT_EQ(written_fields(*find("scale")).find("enabled")->text, "false");

  edit("scale", "{enabled: false, block: 32}");
  EXPECT_TRUE(find("scale")->is_disabled);

  edits_["scale"] = switch_node(*reading_.document, edits_, "scale", true);
  EXPECT_EQ(written_fields(*find("scale")).find("enabled")->text, "n > 2");
}

TEST_F(EditsTest, WhatCannotBeEditedMayBeRepeated) {
  edit("scale", "{id: scale, after: ['even'], block: 32}");
  edit("layer", "{for: k, to: 2, nodes: [{memset: {value: k, to: x}, id: fill}]}");

  EXPECT_EQ(find("scale")->source->find("block")->text, "32");
  EXPECT_EQ(find("layer")->source->find("to")->text, "2");
  for (const char* nodes : {"[{id: fill, memset: {to: y, value: k}}]", "[{id: fill, memset: {to: x}}]",
                            "[{id: fill, memcpy: {to: x, value: k}}]"}) {
    EXPECT_THAT(refusal("layer", (std::string{"{nodes: "} + nodes + "}").c_str()),
                HasSubstr("'nodes' cannot be edited"));
  }
}

TEST_F(EditsTest, ABadEditNamesItsNodeAndChangesNothing) {
  struct Case {
    const char* path;
    const char* fields;
    const char* message;
  };
  for (const Case& c : std::initializer_list<Case>{
           {"scale", "{threads: k}", "node 'scale', key 'threads': unknown name 'k'"},
           {"scale", "{blok: null}", "node 'scale': unknown key 'blok'"},
           {"scale", "{threads: null}", "node 'scale': this kernel node needs 'threads' or 'grid'"},
           {"scale", "{threads: 1, grid: 1}", "node 'scale': this kernel node has both"},
           {"scale", "{kernel: null}", "node 'scale': this kernel node needs 'kernel'"},
           {"scale", "{host: print}", "node 'scale': an edit cannot change its kind from 'kernel' to 'host'"},
           {"scale", "{id: a}", "node 'scale': 'id' cannot be edited"},
           {"scale", "{after: null}", "node 'scale': 'after' cannot be edited"},
           {"scale", "[1]", "node 'scale': expected a map of the fields to change"},
           {"layer", "{for: j}", "node 'layer': 'for' cannot be edited"},
           {"branch", "{else: []}", "node 'branch': 'else' cannot be edited"},
           {"even", "{with: {dst: null}}", "node 'even': graph 'step' needs its buffer 'dst' bound"},
           {"even", "{with: {beta: null}}", "graph 'step' has no param or buffer 'beta'"},
           {"even/fill", "{memset: {to: alpha}}",
            "node 'even/fill', key 'memset', key 'to': 'alpha' is a param"},
           {"branch/child", "{graph: noisy}",
            "node 'branch/child': graph 'noisy' cannot stand under 'if'"}}) {
    EXPECT_THAT(refusal(c.path, c.fields), HasSubstr(c.message));
  }
  EXPECT_THAT(edits_, IsEmpty());
}

}  // namespace
}  // namespace hotgraph::dsl
