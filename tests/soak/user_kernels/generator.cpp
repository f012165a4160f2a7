#include "tests/soak/user_kernels/generator.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace hotgraph::user_kernels {
namespace {

int choose_block(model::Random& random) {
  return random.any_of({1, 20, 48, 100, 32, 32, 64, 64, 96, 128, 128, 256, 256, 512, 1024});
}

/// The merge that a pipeline is made to qualify for. From `shifted` on, it is a chain of own elements that
/// hangs on one thing, which an update may change.
enum class Theme : std::uint8_t {
  own_elements,
  planes,
  one_block,
  anything,
  statements,  ///< Mostly `map` and `reduce`, over enough elements for a reduction of several blocks.
  shifted,     ///< Slices start at `shift`.
  steered,     ///< Indices depend on `offset` and `stride`.
  grids,       ///< Grids follow `n`, `m` or `blocks`.
  blocks,      ///< Block sizes differ.
  doubled,     ///< Two threads have each index.
};

/// How a run of nodes shares its buffers.
enum class Topology : std::uint8_t { chain, ping_pong, in_place, fan, random };

class PipelineMaker {
 public:
  PipelineMaker(model::Random& random, Pipeline& pipeline) : random_(random), pipeline_(pipeline) {}

  void make() {
    if (theme_ == Theme::statements) pipeline_.extent.most_n = std::max(pipeline_.extent.most_n, 5000);
    choose_palette();
    for (const char* name : {"n", "m", "w", "h", "d", "stride", "offset", "shift", "blocks", "times", "pad",
                             "a", "b", "c", "on"})
      pipeline_.defaults.emplace_back(name, choose_value(random_, name, pipeline_.extent));
    if (theme_ >= Theme::shifted) start_where_it_holds();
    pipeline_.nodes = list(0, random_.any_of({1, 1, 2, 3, 4}));
  }

 private:
  void start_where_it_holds() {
    const int n = pipeline_.extent.most_n;
    for (auto& [name, value] : pipeline_.defaults) {
      if (name == "n" || name == "m") value = n;
      if (name == "shift" || name == "offset") value = 0;
      if (name == "stride") value = 1;
    }
    if (theme_ == Theme::shifted) pipeline_.fragile_params = {"shift"};
    if (theme_ == Theme::steered) pipeline_.fragile_params = {"offset", "stride"};
    if (theme_ == Theme::grids) pipeline_.fragile_params = {"n", "m", "blocks"};
  }

  Role choose_role() {
    using enum Role;
    if (theme_ == Theme::planes) return random_.any_of({plane, plane, plane, plane, nearly_plane, volume});
    if (theme_ == Theme::own_elements)
      return random_.any_of({own, own, striding, steered, nearly_own, nearly_own});
    if (theme_ == Theme::steered) return pipeline_.palette.empty() ? steered : random_.any_of({own, steered});
    if (theme_ == Theme::grids) return random_.any_of({own, striding, striding});
    if (theme_ == Theme::doubled) return idempotent;
    if (theme_ >= Theme::shifted) return random_.any_of({own, own, striding});
    if (theme_ == Theme::one_block && !random_.one_in(3))
      return random_.any_of({block, block, block, leaving});
    return random_.any_of({own, striding, nearly_own, plane, nearly_plane, volume, block, leaving});
  }

  void choose_palette() {
    const std::array modules{make_module(pipeline_.modules[0]), make_module(pipeline_.modules[1])};
    const bool mixes_modules = random_.one_in(3);
    const int main_module = random_.below(2);
    for (const int size = random_.any_of({1, 2, 3, 4, 6}); std::ssize(pipeline_.palette) < size;) {
      const Role role = choose_role();
      KernelRef picked{mixes_modules ? random_.below(2) : main_module};
      do picked.kernel = random_.below(kernels_in_module);
      while (modules.at(picked.module).kernels[picked.kernel].role != role);
      pipeline_.palette.push_back(picked);
    }
  }

  Nodes list(int depth, int phrases) {
    Nodes nodes;
    for (; phrases > 0; --phrases) {
      if (depth < most_nesting && random_.one_in(depth == 0 ? 3 : 8)) {
        nodes.push_back(container(depth));
      } else {
        add_run(nodes,
                depth == 0 ? random_.any_of({2, 3, 4, 5, 5, 8, 8, 12, 24}) : random_.any_of({1, 2, 2, 3, 4}));
      }
    }
    return nodes;
  }

  Node container(int depth) {
    using enum Kind;
    Node node =
        blank(random_.any_of({child, child, unrolled, unrolled, repeat, loop, loop, loop, loop, branch}));
    node.variant = random_.below(30);
    for (int count = node.kind == branch ? 2 : 1; count > 0; --count)
      node.bodies.push_back(list(depth + 1, random_.any_of({1, 1, 1, 2})));
    // So that its condition and its `swap` concern buffers that the body uses.
    node.to = node.bodies[0].back().to;
    node.from = node.bodies[0].front().from;
    node.b = random_.any_of({"a", "b", "0.7"});
    node.swaps = random_.one_in(2);
    node.has_index = random_.one_in(2);
    node.may_fail = random_.one_in(4);
    node.check_every = random_.any_of({1, 1, 1, 2, 3, 10});
    return node;
  }

  void add_run(Nodes& nodes, int length) {
    using enum Topology;
    const Topology topology =
        random_.any_of({chain, chain, ping_pong, ping_pong, in_place, fan, fan, random});
    const int first = random_.below(buffer_count);
    const auto buffer = [&](int index) { return Operand{(first + index) % buffer_count}; };
    for (int at = 0; at < length; ++at) {
      Node node = leaf();
      const auto connect = [&](Operand to, Operand from, Operand other) {
        node.to = std::move(to);
        node.from = std::move(from);
        node.other = std::move(other);
      };
      if (topology == chain) connect(buffer(at + 1), buffer(at), buffer(at + buffer_count - 1));
      if (topology == ping_pong) connect(buffer((at + 1) % 2), buffer(at % 2), buffer(2));
      if (topology == in_place) connect(buffer(0), buffer(at % 2), buffer(1));
      if (topology == fan) {
        connect(buffer(1 + at % (buffer_count - 1)), buffer(0), buffer(0));
        node.to.is_upper = at / (buffer_count - 1) == 1;
        node.is_confined = true;
      }
      if (topology == random) {
        for (Operand* operand : {&node.to, &node.from, &node.other})
          *operand = {random_.below(buffer_count), random_.one_in(6)};
      }
      if (theme_ == Theme::shifted && random_.one_in(3))
        random_.any_of({&node.to, &node.from})->start = "shift";
      while (random_.below(100) < disturbed_percent_) disturb(random_, node, pipeline_);
      nodes.push_back(std::move(node));
    }
  }

  Node blank(Kind kind) {
    Node node{fmt::format("n{}", next_id_++), kind, variant_};
    if (has_gates_ && random_.one_in(6))
      node.enabled = random_.any_of({"on", "on", "not on", "false", "launch % 2"});
    return node;
  }

  Node leaf() {
    using enum Kind;
    Kind kind = has_other_kinds_ && random_.one_in(3) ? random_.any_of({map, map, reduce, reduce, copy, fill})
                                                      : kernel;
    if (theme_ == Theme::statements) kind = random_.any_of({kernel, map, map, reduce, reduce});
    Node node = blank(kind);
    node.kernel = random_.any_of(pipeline_.palette);
    node.grid = grid_;
    node.block = block_;
    if (node.kind != kernel || varies_blocks_) node.variant = random_.below(30);
    if (theme_ == Theme::statements && random_.one_in(2)) node.variant = statement_of_total;
    if (varies_blocks_) node.block = choose_block(random_);
    if (theme_ == Theme::blocks && random_.one_in(3)) node.block = choose_block(random_);
    if (theme_ == Theme::doubled) node.grid = Grid::doubled;
    if (theme_ == Theme::grids && random_.one_in(2)) node.count = "m";
    if (theme_ == Theme::grids && variant_ % 2 == 0)
      node.grid = random_.any_of({Grid::covering, Grid::by_param});
    if (varies_scalars_) node.a = random_.any_of({"a", "b", "a * b", "0.7", "k"});
    return node;
  }

  model::Random& random_;
  Pipeline& pipeline_;
  int next_id_ = 0;
  // What most nodes have in common.
  Theme theme_ = random_.one_in(5) ? Theme::one_block
                                   : static_cast<Theme>(random_.below(static_cast<int>(Theme::doubled) + 1));
  Grid grid_ = theme_ == Theme::one_block
                   ? random_.any_of({Grid::one_block, Grid::one_block, Grid::one_block, Grid::by_param})
                   : random_.any_of({Grid::covering, Grid::covering, Grid::covering, Grid::covering,
                                     Grid::covering, Grid::covering, Grid::by_param, Grid::doubled});
  int block_ = random_.any_of({32, 64, 100, 128, 256, 256});
  int variant_ = random_.below(30);
  int disturbed_percent_ = theme_ >= Theme::shifted ? 3 : random_.any_of({0, 10, 10, 30});
  bool varies_blocks_ = theme_ == Theme::anything || (theme_ == Theme::one_block && !random_.one_in(3));
  bool varies_scalars_ = random_.one_in(2);
  bool has_other_kinds_ = random_.one_in(theme_ >= Theme::shifted ? 8 : 3);
  /// One disabled reader of a param keeps its `set` from the shortcut, so most pipelines have none.
  bool has_gates_ = random_.one_in(3);
};

}  // namespace

Case make_case(unsigned seed, bool has_gpu) {
  model::Random random{seed};
  Case made;
  made.pipeline.extent = {has_gpu ? random.any_of({256, 256, 1024, 1024, 1024, 5000, 5000, 70000})
                                  : random.any_of({256, 600})};
  // A GPU's soak runs many processes, which should not all compile the same module at once.
  const unsigned group = has_gpu ? seed / 256 * 8 + seed % 8 : seed / 16;
  made.pipeline.modules = {2 * group, 2 * group + 1};
  PipelineMaker{random, made.pipeline}.make();
  made.steps.resize(12);
  for (unsigned& step : made.steps) step = random.seed();
  return made;
}

Value choose_value(model::Random& random, std::string_view name, Extent extent) {
  // Few values, so that params are often equal to each other, to a constant, or to what they were before.
  if (name == "n" || name == "m") {
    const int most = extent.most_n;
    return random.one_in(20)
               ? random.below(2)
               : random.any_of({most, most, most, most - 1, most / 2, 200, 64, random.below(most)});
  }
  if (name == "w") return extent.most_w() - random.any_of({0, 0, 1, 12, 16, 27});
  if (name == "h") return random.any_of({extent.most_h(), 8, 5, 1});
  if (name == "d") return 1 + random.below(most_depth);
  if (name == "stride") return random.any_of({1, 1, 2, most_stride});
  if (name == "offset" || name == "shift") return random.any_of({0, 0, 0, 1, 4, most_offset});
  if (name == "blocks") return random.any_of({1, 1, 2, most_blocks});
  if (name == "times") return random.any_of({0, 1, 2, 3, 5, 15, 16, 17, 33});
  if (name == "pad") return random.any_of({0, 4, 4096});
  if (name == "on") return !random.one_in(3);
  return random.any_of({0.3, 0.7, 0.7, 0.93, 0.05 + random.below(900) / 1000.0});
}

void disturb(model::Random& random, Node& node, const Pipeline& pipeline) {
  Operand& operand = *random.any_of({&node.to, &node.from, &node.from, &node.other});
  switch (random.below(14)) {
    case 0:
    case 1:
    case 2:
      // The last begins where `n` elements end, or overlaps them by `shift`.
      operand.start = random.any_of({"0", "1", "4", "shift", "shift", "shift", "m", "max(n - shift, 0)"});
      break;
    case 3:
      operand.buffer = random.below(buffer_count);
      break;
    case 4:
      node.from = node.to;
      break;
    case 5:
      node.block = choose_block(random);
      node.variant = random.below(30);
      break;
    case 6:
      node.grid = random.any_of({Grid::covering, Grid::one_block, Grid::by_param, Grid::doubled});
      break;
    case 7:
      node.count = random.any_of({"n", "m", "m", "n // 2", "200"});
      break;
    case 8:
      node.stride = random.any_of({"stride", "1", "2"});
      node.offset = random.any_of({"offset", "shift", "0", "1"});
      break;
    case 9:
    case 10:
      node.a = random.any_of({"a", "b", "0.7", "(launch % 5 + 1) / 7"});
      node.b = random.any_of({"b", "a", "0.3"});
      break;
    case 11:
      node.is_confined = !node.is_confined;
      break;
    default:
      if (!pipeline.palette.empty()) node.kernel = random.any_of(pipeline.palette);
  }
}

}  // namespace hotgraph::user_kernels
