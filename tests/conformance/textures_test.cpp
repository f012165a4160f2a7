// Textures, surfaces and tensor maps. tests/differential has the sampling itself.
#include <fmt/core.h>

#include <numeric>

#include "tests/conformance/fixture.hpp"

namespace hotgraph::conformance {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Each kernel runs as one block, which has the shape of its texture.
constexpr const char* texture_source = R"(
using Texture = cudaTextureObject_t;
using Surface = cudaSurfaceObject_t;
#define AT const int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z, k = (z * blockDim.y + y) * blockDim.x + x; (void)k

template <class T> __global__ void flat(Texture t, T* out) { AT; out[k] = tex1Dfetch<T>(t, k); }
template <class T> __global__ void plane(Texture t, T* out) { AT; out[k] = tex2D<T>(t, x, y); }
__global__ void line(Texture t, float* out) { AT; out[k] = tex1D<float>(t, x + 0.5f); }
__global__ void volume(Texture t, float* out) { AT; out[k] = tex3D<float>(t, x, y, z); }
__global__ void lines(Texture t, float* out) { AT; out[k] = tex1DLayered<float>(t, x, y); }
__global__ void planes(Texture t, float* out) { AT; out[k] = tex2DLayered<float>(t, x, y, z); }
__global__ void doubles(Texture t, double* out) { AT; const int2 v = tex1Dfetch<int2>(t, k); out[k] = __hiloint2double(v.y, v.x); }
__global__ void sample(Texture t, float u, float v, float* out) { *out = tex2D<float>(t, u, v); }
__global__ void shift(Texture t, float* out) { AT; out[k] = tex2D<float>(t, x + 1, y); }
__global__ void reverse(Texture t, float* out) {
  AT;
  out[k] = -1;
  __syncthreads();
  out[k] = tex1Dfetch<float>(t, blockDim.x - 1 - k);
}
template <class T> __global__ void bump(Surface s) {
  AT;
  T texel = surf2Dread<T>(s, x * sizeof(T), y);
  texel.x += 1;
  surf2Dwrite(texel, s, x * sizeof(T), y);
}
__global__ void deepen(Surface from, Surface to) { AT; surf3Dwrite(surf2DLayeredread<float>(from, 4 * x, y, z) + 1, to, 4 * x, y, z); }
struct Inputs { float scale; Texture images[9]; };
struct Named { unsigned long long texture; };
__global__ void total(Inputs in, Named named, float* out) {
  *out = named.texture;
  for (int k = 0; k < 9; ++k) *out += in.scale * tex2D<float>(in.images[k], 1, 0);
}
__global__ void stored(const Texture* t, float* out) { *out = tex2D<float>(*t, 0, 0); }
)";

std::string launch_of(std::string_view kernel, std::string_view block, std::string_view args) {
  return fmt::format("{{kernel: '{}', grid: 1, block: {}, args: [{}]}}", kernel, block, args);
}

std::vector<float> counting(std::size_t count, float first = 0) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

class Textures : public BackendTest {
 protected:
  [[nodiscard]] Pipeline with(std::string_view buffers, std::string_view nodes,
                              std::string_view options = "") const {
    write("k.cu", texture_source);
    return parse(fmt::format(R"(
      params: {{w: 8, h: 2, k: 0, on: true, passes: 1}}
      modules: {{m: {{file: k.cu, options: [{}]}}}}
      x-image: &image {{type: f32, shape: [h, w], init: i}}
      buffers: {{{}}}
      graphs:
        step:
          buffers: [src, dst]
          nodes:
            - {{kernel: shift, grid: 1, block: [w, h], args: [{{texture: src}}, dst]}}
            - {{kernel: bump<float1>, grid: 1, block: [w, h], args: [{{surface: dst}}]}}
      nodes: [{}])",
                             options, buffers, nodes));
  }
  Graph start(std::string_view buffers, std::string_view nodes) {
    return engine().instantiate(with(buffers, nodes));
  }
};
INSTANTIATE_TEST_SUITE_P(On, Textures, testing::Values(Backend::cpu, Backend::cuda), backend_name);

// Rows of 8 floats can be a texture as they are, and rows of 3 are copied.
TEST_P(Textures, EachKindOfFetchSeesTheBufferAsItIsAtThatNodeThroughResizes) {
  for (const auto& [kernel, shape, block] :
       std::vector<std::array<const char*, 3>>{{"flat<float>", "[3, h, w]", "[w, h, 3]"},
                                               {"line", "w", "w"},
                                               {"plane<float>", "[h, w]", "[w, h]"},
                                               {"volume", "[3, h, w]", "[w, h, 3]"},
                                               {"lines", "[h, w]", "[w, h]"},
                                               {"planes", "[3, h, w]", "[w, h, 3]"}}) {
    Graph graph =
        start(fmt::format("x: {{type: f32, shape: {0}}}, y: {{type: f32, shape: {0}}}", shape),
              "{map: x = i + k}, " + launch_of(kernel, block, "{texture: x}, y") + ", {memset: {to: x}}");
    for (const int width : {8, 3, 1, 16}) {
      graph.set({{"w", width}, {"k", width}});
      const std::vector<float> y = run(graph, "y");
      EXPECT_EQ(y, counting(y.size(), width)) << kernel << " at width " << width;
    }
    EXPECT_EQ(graph.stats().instantiations, 1);
  }
}

TEST_P(Textures, FollowSlicesRegionsBindingsAndEveryKindOfMemory) {
  for (const char* memory : {"device", "pinned", "managed"}) {
    Graph graph =
        start(fmt::format("x: {{type: f32, shape: [3, 16, 8], init: i, memory: {}}}, y: *image", memory),
              "{id: n, kernel: plane<float>, grid: 1, block: [w, h], args: [{texture: 'x[k]'}, y]}");
    for (const int k : {0, 2, 1}) {
      graph.set("k", k);
      EXPECT_EQ(run(graph, "y"), counting(16, 128.0F * k)) << memory;
    }
    graph.set("w", 2);
    graph["n"].update(Field::parse("{args: [{texture: 'x[k, 1:3, 5:7]'}, y]}"));
    EXPECT_THAT(run(graph, "y"), ElementsAre(141, 142, 149, 150));
    graph["n"].update(Field::parse("{args: [{texture: 'x[:, :, 3]'}, y]}"));
    EXPECT_THAT(run(graph, "y"), ElementsAre(3, 11, 131, 139));
    graph["n"].update(Field::parse("{args: [{texture: 'x[2, :, 0:1]'}, y]}"));
    EXPECT_THAT(run(graph, "y"), ElementsAre(256, 256, 264, 264));
    EXPECT_EQ(graph.stats().instantiations, 1);
  }
  Graph lender = start("x: {type: f32, shape: 200, init: i}", "");
  lender.sync();
  const ExportedBuffer lent = lender.buffer("x");
  Graph graph = start("x: *image, y: *image", launch_of("plane<float>", "[w, h]", "{texture: x}, y"));
  for (const int offset : {128, 1, 0}) {
    graph.bind("x", external_memory(static_cast<const float*>(lent.address) + offset, 16, lent.owner));
    EXPECT_EQ(run(graph, "y"), counting(16, offset));
  }
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Textures, TakeChannelsFromTheLastAxis) {
  const auto fetched = [&](const char* kernel, const char* shape, const char* keys) {
    Graph graph =
        start(fmt::format("x: {{type: u8, shape: {}, init: i + 1}}, y: {{type: u8, shape: 8}}", shape),
              launch_of(kernel, "2", fmt::format("{{texture: x{}}}, y", keys)));
    return run<std::uint8_t>(graph, "y");
  };
  const auto all = ElementsAre(1, 2, 3, 4, 5, 6, 7, 8);
  EXPECT_THAT(fetched("plane<uchar4>", "[1, 2, 4]", ", channels: 4"), all);
  EXPECT_THAT(fetched("plane<uchar4>", "[1, 2, 4]", ", channels: true"), all);
  EXPECT_THAT(fetched("plane<uchar4>", "[1, 2, 4]", ""), all);
  EXPECT_THAT(fetched("plane<uchar4>", "[2, 32]", ", channels: 4"), all);
  EXPECT_THAT(fetched("flat<uchar4>", "[2, 4]", ""), all);
  EXPECT_THAT(fetched("flat<uchar4>", "8", ", channels: 4"), all);
  EXPECT_THAT(fetched("plane<uchar4>", "[1, 2, 3]", ""), ElementsAre(1, 2, 3, 0, 4, 5, 6, 0));

  Graph wide = start("x: {type: f64, shape: 3, init: i / 3}, y: {type: f64, shape: 2}",
                     launch_of("doubles", "2", "{texture: 'x[1:]'}, y"));
  EXPECT_THAT(run<double>(wide, "y"), ElementsAre(1.0 / 3, 2.0 / 3));
}

TEST_P(Textures, AnEditChangesTheSamplerInPlace) {
  Graph graph = start("x: *image, bytes: {type: u8, shape: [1, 2], init: 255 * i}, y: {type: f32, shape: 1}",
                      "{id: n, kernel: sample, grid: 1, block: 1, args: [{texture: x}, 0, 0, y]}");
  for (const auto& [args, expected] : std::vector<std::pair<std::string, float>>{
           {"{texture: x}, 9.5, -3", 7},
           {"{texture: x, filter: linear}, 1.75, 1", 5.25},
           {"{texture: x, filter: linear, address: border}, 8, 1.5", 7.5},
           {"{texture: x, normalized: on, address: wrap}, 1.3, 1.7", 10},
           {"{texture: x, normalized: true, address: mirror}, 1.3, 1.7", 5},
           {"{texture: x, normalized: true, address: [clamp, wrap]}, 1.3, 1.2", 10},
           {"{texture: bytes, read: normalized}, 1, 0", 1}}) {
    graph["n"].update(Field::parse("{args: [" + args + ", y]}"));
    EXPECT_THAT(run(graph, "y"), ElementsAre(expected)) << args;
  }
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Textures, FollowSwapInLoopsBranchesAndChildGraphs) {
  const std::string step = launch_of("shift", "[w, h]", "{texture: a}, b") + ", " +
                           launch_of("bump<float1>", "[w, h]", "{surface: b}");
  for (const std::string& body : {step, "{if: 'go[0] > 0', then: [" + step + "]}",
                                  std::string{"{graph: step, with: {src: a, dst: b}}"}}) {
    Graph graph = start("a: *image, b: *image, go: {type: i32, shape: 1, init: 1}",
                        "{repeat: passes, swap: [a, b], nodes: [" + body + "]}");
    for (const auto& [width, passes] : {std::pair{8, 3}, {5, 2}, {40, 19}}) {
      graph.set({{"w", width}, {"passes", passes}});
      graph.reset();
      std::vector<float> expected;
      expected.reserve(2 * width);
      for (int k = 0; k < 2 * width; ++k)
        expected.push_back(k - k % width + std::min(k % width + passes, width - 1) + passes);
      EXPECT_EQ(run(graph, "a"), expected) << body;
      graph.optimize();
      graph.reset();
      EXPECT_EQ(run(graph, "a"), expected) << body;
    }
    EXPECT_EQ(graph.stats().instantiations, 1);
  }
}

TEST_P(Textures, AKernelThatWritesItsTexturesBufferFetchesWhatWasThereBefore) {
  Graph graph = start("x: {type: f32, shape: 4, init: i}", launch_of("reverse", "4", "{texture: x}, x"));
  EXPECT_THAT(run(graph, "x"), ElementsAre(3, 2, 1, 0));
}

TEST_P(Textures, ASurfaceIsReadAndWrittenAndLeavesTheRestOfItsBuffer) {
  Graph rgb = start("x: {type: u8, shape: [2, 2, 3], init: 10 * i}",
                    launch_of("bump<uchar4>", "[1, 2]", "{surface: 'x[:, 1:2]'}"));
  rgb.launch();
  EXPECT_THAT(run<std::uint8_t>(rgb, "x"), ElementsAre(0, 10, 20, 32, 40, 50, 60, 70, 80, 92, 100, 110));
  Graph wide =
      start("x: {type: f32, shape: [1, 2, 4], init: i}", launch_of("bump<float4>", "2", "{surface: x}"));
  EXPECT_THAT(run(wide, "x"), ElementsAre(1, 1, 2, 3, 5, 5, 6, 7));
  Graph deep = start("x: {type: f32, shape: [3, h, w], init: i}",
                     launch_of("deepen", "[w, h, 3]", "{surface: x}, {surface: x}"));
  EXPECT_EQ(run(deep, "x"), counting(48, 1));
}

TEST_P(Textures, CopyingASurfaceBackUndoesNoOtherStore) {
  write("both.cu", R"(
    __device__ float g[4];
    __global__ void by_name(cudaSurfaceObject_t s) { surf1Dwrite(5.f, s, 0); g[1] = 7; }
    __global__ void by_pointer(cudaSurfaceObject_t s, float* p, int at) { surf1Dwrite(5.f, s, 0); p[at] = 7; }
    __global__ void link(float** t, float* p) { *t = p; }
    __global__ void by_table(cudaSurfaceObject_t s, float* const* t) { surf1Dwrite(5.f, s, 0); t[0][1] = 7; }
    __global__ void by_surface(cudaSurfaceObject_t s, cudaSurfaceObject_t t) { surf1Dwrite(5.f, s, 0); surf1Dwrite(7.f, t, 4); })");
  for (const auto& [buffer, keys] : std::vector<std::pair<const char*, const char*>>{
           {"g", "by_name, args: [{surface: g}]"},
           {"x", "by_pointer, args: [{surface: x, channels: 2}, x, 1]"},
           {"x", "by_pointer, args: [{surface: 'x[0:2]'}, 'x[2:]', -1]"},
           {"x", "by_table, args: [{surface: x}, t]"},
           {"x", "by_table, args: [{surface: x}, t], writes: [x]"},
           {"x", "by_surface, args: [{surface: x}, {surface: x}]"}}) {
    Graph graph = instantiate(fmt::format(R"(
      modules: {{m: {{file: both.cu}}}}
      buffers: {{g: {{symbol: g, init: i}}, x: {{type: f32, shape: 4, init: i}}, t: {{type: u64, shape: 1}}}}
      nodes: [{{kernel: link, grid: 1, block: 1, args: [t, x]}}, {{grid: 1, block: 1, kernel: {}}}])",
                                          keys));
    EXPECT_THAT(run(graph, buffer), ElementsAre(5, 7, 2, 3)) << keys;
  }
}

TEST_P(Textures, FillAStructsMembersButLeaveAMemberNamedTextureAlone) {
  std::string images;
  for (int k = 0; k < 9; ++k) images += fmt::format("{{texture: 'x[{}]'}}, ", k);
  Graph graph = start("x: {type: f32, shape: [9, 1, 2], init: i}, y: {type: f32, shape: 1}, z: *image",
                      launch_of("total", "1", "{scale: 2, images: [" + images + "]}, {texture: 1000}, y") +
                          ", {memset: {to: z}}");
  EXPECT_THAT(run(graph, "y"), ElementsAre(1000 + 2 * 81));
  EXPECT_THAT(graph.describe().edges, IsEmpty());
}

TEST_P(Textures, EdgesFollowTheBuffer) {
  const auto is_ordered = [&](const std::string& kernel, const char* other) {
    return !engine()
                .check(with("x: *image, y: *image, z: *image, v: {type: f32, shape: [2, 2, 2]}, u: {type: "
                            "f32, shape: [2, 2, 2]}, t: {type: u64, shape: 1}",
                            kernel + ", " + other))
                .edges.empty();
  };
  const std::string fetch = launch_of("plane<float>", "1", "{texture: 'x[0:1]'}, y");
  EXPECT_TRUE(is_ordered(fetch, "{memset: {to: x}}"));
  EXPECT_FALSE(is_ordered(fetch, "{memset: {to: 'x[1:]'}}"));
  EXPECT_FALSE(is_ordered(fetch, "{memcpy: {from: x, to: z}}"));
  const std::string store = launch_of("deepen", "1", "{surface: u}, {surface: v}");
  EXPECT_TRUE(is_ordered(store, "{host: print, args: [v]}"));
  EXPECT_FALSE(is_ordered(store, "{host: print, args: [u]}"));
  EXPECT_FALSE(is_ordered(store, "{memset: {to: z}}"));
  EXPECT_TRUE(is_ordered(launch_of("stored", "1", "t, y"), "{memset: {to: z}}"));
  EXPECT_TRUE(is_ordered(launch_of("plane<float>", "1", "1, y"), "{memset: {to: z}}"));
}

TEST_P(Textures, QueuedLaunchesKeepTheirDescriptorsAndAFailedUpdateLeavesNoTrace) {
  const std::string buffers = "x: {type: f32, shape: [40, h, w], init: i}, sums: {type: f32, shape: 40}";
  Graph graph = start(buffers,
                      "{kernel: sample, grid: 1, block: 1, enabled: on, args: [{texture: 'x[k, :, 0:1 + k % "
                      "w]'}, 100, 0, 'sums[k:k+1]']}");
  std::vector<float> expected;
  for (int k = 0; k < 40; ++k) {
    graph.set({{"k", k}, {"on", k % 7 != 3}});
    graph.launch();
    expected.push_back(k % 7 == 3 ? 0 : 16 * k + k % 8);
  }
  EXPECT_THROW(graph.set("k", 40), PipelineError);
  EXPECT_EQ(run(graph, "sums"), expected);
  graph.update(with(buffers, launch_of("sample", "1", "{texture: 'x[3]'}, 1, 1, sums")));
  EXPECT_EQ(run(graph, "sums").front(), 57);
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Textures, AnEmptyBufferIsATextureOfZeros) {
  Graph graph = start("x: *image, y: {type: f32, shape: 1, init: 5}",
                      launch_of("sample", "1", "{texture: x}, 1, 0, y"));
  graph.set("h", 0);
  EXPECT_THAT(run(graph, "y"), ElementsAre(0));
}

TEST_P(Textures, WorkInADebugBuildAndWithALaunchThatTheDeviceSizes) {
  Graph graph = engine().instantiate(with("x: *image, y: *image, z: *image",
                                          launch_of("plane<float>", "[w, h]", "{texture: x}, y") + ", " +
                                              launch_of("flat<float>", "[w, h]", "{texture: y}, z") + ", " +
                                              launch_of("bump<float1>", "[w, h]", "{surface: z}"),
                                          "-G"));
  EXPECT_EQ(run(graph, "z"), counting(16, 1));
  EXPECT_THAT(error_of([&] { graph.set("w", 4); }), HasSubstr("add 'channels: 1' or 'channels: 4'"));
  Graph sized = start("x: *image, y: *image, count: {type: i32, shape: 1, init: 1}",
                      "{kernel: bump<float1>, grid: 'count[0]', block: [w, h], args: [{surface: x}]}, " +
                          launch_of("sample", "1", "{texture: x}, 'count[0]', 1, y"));
  EXPECT_EQ(run(sized, "y").front(), 10);
}

TEST_P(Textures, AFetchThatCannotBeTracedNeedsUsedBy) {
  write("k.ptx", R"(.version 8.0
    .target sm_80
    .address_size 64
    .visible .entry k(.param .u64 t, .param .u64 out) {
      .reg .u64 %rd<3>;
      .reg .f32 %f<4>;
      ld.param.u64 %rd0, [t];
      ld.param.u64 %rd1, [out];
      st.u64 [%rd1 + 8], %rd0;
      ld.volatile.u64 %rd2, [%rd1 + 8];
      tex.1d.v4.f32.s32 {%f0, %f1, %f2, %f3}, [%rd2, {2}];
      st.f32 [%rd1], %f0;
      ret;
    })");
  const auto with_keys = [&](const char* keys) {
    return instantiate(fmt::format(R"(
      modules: {{m: {{file: k.ptx}}}}
      buffers: {{x: {{type: f32, shape: 4, init: i}}, y: {{type: f32, shape: 4}}}}
      nodes: [{{kernel: k, grid: 1, block: 1, args: [{{texture: x{}}}, y]}}])",
                                   keys));
  };
  EXPECT_THAT(error_of([&] { with_keys(""); }), HasSubstr("may call tex1Dfetch or tex1D"));
  Graph graph = with_keys(", used_by: tex1Dfetch");
  EXPECT_EQ(run(graph, "y").front(), 2);
}

TEST_P(Textures, TheCpuBackendStopsABadAccess) {
  if (on_gpu()) GTEST_SKIP() << "it would end the context";
  const auto failure = [&](const std::string& node) {
    Graph graph = start("x: *image, y: *image", node);
    return error_of<LaunchError>([&] { run(graph, "y"); });
  };
  EXPECT_THAT(
      failure(launch_of("bump<float1>", "9", "{surface: x}")),
      HasSubstr(
          "4 bytes at (32, 0, 0) of the surface of buffer 'x', out of bounds: it has 32 bytes x 2 x 1"));
  EXPECT_THAT(failure(launch_of("plane<float>", "1", "7, y")),
              HasSubstr("texture object 0x7, which is not among its arguments"));
}

// Each block moves one tile of 4 rows of 32 floats through shared memory, and adds 1 to it there.
constexpr const char* tiles_source = R"(
#include <cuda.h>
__global__ void tiles(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to) {
  __shared__ alignas(1024) float tile[128];
  __shared__ unsigned long long arrived;
  const unsigned at = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrived);
  const int x = 32 * blockIdx.x, y = 4 * blockIdx.y;
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 512;" ::"r"(barrier) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(at), "l"(&from), "r"(x), "r"(y), "r"(barrier) : "memory");
  }
  __syncthreads();
  for (unsigned done = 0, tries = 0; !done && tries < 100000; ++tries) {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(barrier) : "memory");
  }
  tile[threadIdx.x] += 1;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0) return;
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&to), "r"(x), "r"(y), "r"(at) : "memory");
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
})";

constexpr const char* tiles_pipeline = R"(
  params: {w: 64, h: 8, passes: 1, from: 128, to: 128}
  modules: {m: {file: tiles.cu}}
  x-matrix: &matrix {type: f32, shape: [h, w], init: i}
  buffers: {a: *matrix, b: *matrix, c: *matrix}
  nodes:
    - repeat: passes
      swap: [a, b]
      nodes:
        - id: tiles
          kernel: tiles
          grid: [(w + 31) // 32, (h + 3) // 4]
          block: 128
          args: [{tensor_map: a, box: [4, 32], swizzle: from, l2_promotion: 128}, {tensor_map: b, box: [4, 32], swizzle: to}]
        - {id: aside, memcpy: {from: a, to: c}})";

TEST_P(Textures, ATensorMapFollowsItsBufferThroughResizesAndSwapOnAGpu) {
  write("tiles.cu", tiles_source);
  if (!on_gpu()) {
    EXPECT_THAT(error_of([&] { (void)instantiate(tiles_pipeline); }), HasSubstr("a tensor map needs a GPU"));
    write("tiles.cu", "#if __CUDA_ARCH__ < 900\n#error as in libcu++\n#endif");
    EXPECT_THAT(error_of([&] { (void)instantiate(tiles_pipeline); }), HasSubstr("a tensor map needs a GPU"));
    return;
  }
  Graph graph = instantiate(tiles_pipeline);
  EXPECT_THAT(graph.describe().edges, IsEmpty());
  for (const auto& [w, h, passes] : {std::array{64, 8, 1}, {100, 7, 4}, {4, 1, 19}}) {
    graph.set({{"w", w}, {"h", h}, {"passes", passes}});
    graph.reset();
    EXPECT_EQ(run(graph, "a"), counting(w * h, passes));
  }
  // The swizzle exchanges the 16-byte pieces of row r by their index xor r.
  graph.set({{"w", 32}, {"h", 4}, {"passes", 1}, {"to", 0}});
  graph.reset();
  const std::vector<float> swizzled = run(graph, "a");
  for (int k = 0; k < 128; ++k) EXPECT_EQ(swizzled[k], (k ^ (k / 32 * 4)) + 1);
  EXPECT_THAT(error_of([&] { graph.set("w", 33); }), HasSubstr("132 bytes apart"));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

}  // namespace
}  // namespace hotgraph::conformance
