"""The snippets of docs/python.md that need PyTorch and Triton on a GPU."""

import torch
import triton
import triton.language as tl

import hotgraph

net = torch.nn.Linear(8, 8).cuda()


@hotgraph.writes("y")
def sort(y):
    y = torch.from_dlpack(y)
    y.copy_(y.sort().values)


x, y = torch.ones(2, 8, device="cuda"), torch.zeros(2, 8, device="cuda")
buffers = {name: {"type": "f32", "shape": [2, 8]} for name in "xy"}
nodes = [{"capture": "net", "args": ["x", "y"]}, {"capture": "sort", "args": ["y"]}]
graph = hotgraph.load(
    {"buffers": buffers, "nodes": nodes}, captures={"net": net, "sort": sort}, bind={"x": x, "y": y}
)

outer = torch.cuda.CUDAGraph()
with torch.cuda.graph(outer):
    x += 1
    graph.launch()
outer.replay()
torch.testing.assert_close(y, net(x).sort().values)


@triton.jit
def double(x, n, TILE: tl.constexpr):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(x + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)


nodes = [{"kernel": "double", "grid": 2, "args": {"x": "x", "n": 16, "TILE": 8}}]
graph = hotgraph.load({"buffers": buffers, "nodes": nodes}, kernels={"double": double}, bind={"x": x})

graph.launch()
assert x.eq(4).all()
