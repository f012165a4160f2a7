#include "runtime/cuda/deferred_launch.hpp"

#include "runtime/cuda/module.hpp"

namespace hotgraph::cuda {
namespace {

// A refusal by the driver would leave the previous launch in place, so it traps.
constexpr const char* launch_setter_ptx = R"(.version 7.8
.target sm_50
.address_size 64
.extern .func (.param .b32 r) cudaGraphKernelNodeSetEnabled(.param .b64 a, .param .b32 b);
.extern .func (.param .b32 r) cudaGraphKernelNodeSetGridDim(.param .b64 a, .param .align 4 .b8 b[12]);
.extern .func (.param .b32 r) cudaGraphKernelNodeSetParam(.param .b64 a, .param .b64 b, .param .b64 c, .param .b64 d);

.visible .entry hotgraph_set_launch(.param .u64 node_, .param .u64 record_, .param .u64 bytes_) {
  .reg .pred p;
  .reg .b32 x, y, z, runs, status;
  .reg .b64 node, record, bytes;
  ld.param.u64 node, [node_];
  ld.param.u64 record, [record_];
  ld.param.u64 bytes, [bytes_];
  mov.b32 runs, 0;
  setp.eq.u64 p, record, 0;
  @p bra SWITCH;
  ld.volatile.u32 x, [record];
  ld.volatile.u32 y, [record+4];
  ld.volatile.u32 z, [record+8];
  min.u32 runs, x, y;
  min.u32 runs, runs, z;
  min.u32 runs, runs, 1;
SWITCH:
  {
    .param .b64 a; .param .b32 b; .param .b32 r;
    st.param.b64 [a], node;
    st.param.b32 [b], runs;
    call.uni (r), cudaGraphKernelNodeSetEnabled, (a, b);
    ld.param.b32 status, [r];
  }
  setp.eq.u32 p, runs, 0;
  setp.ne.or.u32 p, status, 0, p;
  @p bra END;
  {
    .param .b64 a; .param .align 4 .b8 b[12]; .param .b32 r;
    st.param.b64 [a], node;
    st.param.b32 [b], x;
    st.param.b32 [b+4], y;
    st.param.b32 [b+8], z;
    call.uni (r), cudaGraphKernelNodeSetGridDim, (a, b);
    ld.param.b32 status, [r];
  }
  setp.eq.u64 p, bytes, 0;
  setp.ne.or.u32 p, status, 0, p;
  @p bra END;
  add.u64 record, record, 16;
  {
    .param .b64 a; .param .b64 b; .param .b64 c; .param .b64 d; .param .b32 r;
    st.param.b64 [a], node;
    st.param.b64 [b], 0;
    st.param.b64 [c], record;
    st.param.b64 [d], bytes;
    call.uni (r), cudaGraphKernelNodeSetParam, (a, b, c, d);
    ld.param.b32 status, [r];
  }
END:
  setp.ne.u32 p, status, 0;
  @p trap;
  ret;
}
)";
static_assert(sizeof(runtime::LaunchRecord) == 16);

}  // namespace

std::shared_ptr<runtime::Kernel> load_launch_setter(const std::shared_ptr<Context>& context) {
  return load_module(context,
                     {runtime::Image::Format::ptx, "the kernel that sets a launch", launch_setter_ptx})
      ->find_kernel("hotgraph_set_launch", {{0, 8}, {8, 8}, {16, 8}});
}

runtime::KernelOp setter_launch(std::shared_ptr<runtime::Kernel> setter, CUgraphDeviceNode target,
                                const runtime::Op& op) {
  const auto& launch = std::get<runtime::KernelOp>(op.work);
  const struct {
    CUgraphDeviceNode node;
    const std::byte* record;
    std::uint64_t bytes;
  } arguments{target, op.enabled ? launch.record.address() : nullptr, launch.arguments.size()};
  const auto bytes = std::as_bytes(std::span{&arguments, 1});
  return {.kernel = std::move(setter), .arguments = {bytes.begin(), bytes.end()}};
}

}  // namespace hotgraph::cuda
