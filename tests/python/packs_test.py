import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import SAXPY, only_on, result_of, run_script

import hotgraph

STORED = Path(__file__).resolve().parents[1] / "packs"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def remove_compiler(monkeypatch, tmp_path):
    def remove():
        monkeypatch.setenv("HOTGRAPH_NVRTC", "missing.so")
        monkeypatch.setenv("HOTGRAPH_NVJITLINK", "missing.so")
        monkeypatch.setenv("HOTGRAPH_CACHE_DIR", str(tmp_path / "empty"))

    return remove


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def rewrite(source, change):
    """A copy of a pack, after `change` has edited its manifest and its entries."""
    with zipfile.ZipFile(source) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(entries.pop("manifest.json"))
    change(manifest, entries)
    with zipfile.ZipFile("changed.hgpack", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"manifest.json": json.dumps(manifest), **entries}.items():
            archive.writestr(name, content)
    return "changed.hgpack"


def as_a_later_release_sees_it(manifest, entries):
    """Its generator writes other text under other names, so only descriptions find the kernels."""
    for kernel in manifest["generated"]:
        kernel["source_digest"] = ""
        for build in kernel["builds"]:
            build.pop("exact_ptx", None)
            build.pop("cubin", None)
        if kernel["computes"] and kernel["computes"][0]["kind"] != "builtin":
            old, kernel["symbol"] = kernel["symbol"], kernel["symbol"] + "_old"
            for name in {unit["ptx"] for build in kernel["builds"] for unit in build["units"]}:
                entries[name] = entries[name].replace(old.encode(), kernel["symbol"].encode())


def expect_stored_results(graph):
    rows, cols, gain, steps, mode = map(graph.get, ("rows", "cols", "gain", "steps", "mode"))
    y = gain * np.arange(rows * cols).reshape(rows, cols) + 12
    y[:, 0] = 5
    expected = {
        "total": [(y * y).sum()],
        "row_sums": y.sum(axis=1),
        "y": y - y.max(axis=0),
        "picked": y.sum(axis=1)[[2, 0]],
        "b": [7 if steps > 3 else 0] * 2,
        "marks": [steps] * steps + [-mode] * (8 - steps),
        "launches": [1],
    }
    assert {name: graph.read(name).tolist() for name in expected} == {
        name: np.asarray(values).tolist() for name, values in expected.items()
    }


# If this fails, a release has broken the packs that users have: see docs/internals/packs.md.
@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("is_later", [False, True])
def test_the_stored_pack_runs_with_no_compiler(backend, remove_compiler, optimize, is_later):
    remove_compiler()
    file = STORED / "format-1.hgpack"
    graph = hotgraph.load(rewrite(file, as_a_later_release_sees_it) if is_later else file, optimize=optimize)
    for change in ({}, {"gain": 3}, {"rows": 5, "cols": 7, "steps": 5, "mode": 1}):
        graph.set(**change)
        for launch in (graph.launch, graph.step, lambda: (graph.optimize(), graph.launch())):
            graph.reset()
            launch()
            expect_stored_results(graph)
    assert graph.stats().instantiations == 1
    assert "pick" in graph.profile(launches=1).nodes

    graph["sum"].disable()
    graph.reset()
    assert result_of(graph, "total") == [0]
    graph.write("picks", [0, 5])
    with pytest.raises(hotgraph.LaunchError, match=r"pick.*\b5\b"):
        result_of(graph)


def test_a_change_that_needs_the_compiler_is_refused_and_leaves_no_trace(backend, remove_compiler):
    remove_compiler()
    graph = hotgraph.load(STORED / "format-1.hgpack")
    with pytest.raises(hotgraph.InputError, match=r"not packed with GAIN=4(.|\n)*GAIN=2, GAIN=3"):
        graph.set(gain=4, rows=9)
    with pytest.raises(hotgraph.InputError, match=r"no kernel for 'sqrt\(y\)'.*needs NVRTC"):
        graph["centre"].update(map="y = sqrt(y)")
    with pytest.raises(hotgraph.InputError, match="not in the pack"):
        graph["scale"].update(kernel="scale<2>")
    graph.launch()
    assert (graph.get("gain"), graph.get("rows")) == (2, 3)
    expect_stored_results(graph)


@only_on("cpu")
def test_with_a_compiler_statements_and_inline_source_are_compiled_but_files_are_not(backend):
    graph = hotgraph.load(STORED / "format-1.hgpack")
    graph["pick"].update(map="picked = row_sums[picks] * 0 + 3")
    assert result_of(graph, "picked") == [3, 3]
    with pytest.raises(hotgraph.InputError, match="no source files"):
        graph.set(gain=4)

    write("p.yaml", json.dumps(writes_define()))
    hotgraph.pack("p.yaml", "p.hgpack", arch="sm_90")
    assert result_of(hotgraph.load("p.hgpack", params={"v": 9})) == [9]


def writes_define(**module):
    module = module or {"source": "__global__ void k(int* y) { *y = V; }"}
    return {
        "params": {"v": 1},
        "modules": {"m": {**module, "defines": {"V": "v"}}},
        "buffers": {"y": {"type": "i32", "shape": 1}},
        "nodes": [{"id": "k", "kernel": "k", "threads": 1, "block": 1, "args": ["y"]}],
    }


def test_reload_takes_a_new_pack_with_its_own_defaults_and_survives_a_cut_one(backend, remove_compiler):
    source = (
        "__global__ void k(int* y) { *y = V; } __global__ void twice(int* out, int by = 2) { *out = by * V; }"
    )
    write("p.yaml", json.dumps(writes_define(source=source)))
    for v in (2, 3):
        hotgraph.pack("p.yaml", f"{v}.hgpack", arch="sm_80", params={"v": v})
    remove_compiler()
    graph = hotgraph.load(shutil.copy("2.hgpack", "app.hgpack"))
    assert (result_of(graph), graph.sources()) == ([2], [Path("app.hgpack").absolute()])
    Path("app.hgpack").write_bytes(Path("3.hgpack").read_bytes()[:-30])
    with pytest.raises(hotgraph.PipelineError, match="truncated"):
        graph.reload()
    assert result_of(graph) == [2]
    shutil.copy("3.hgpack", "app.hgpack")
    graph.reload()
    assert result_of(graph) == [3]
    graph["k"].update(kernel="twice", args={"out": "y"})
    assert result_of(graph) == [6]


def write_project(root):
    """Has files above its pipeline, linked units, an anonymous namespace, `assert`, `__FILE__` and data."""
    write(f"{root}/lib/v.cuh", "inline __device__ int length() { return sizeof(__FILE__); }")
    write(f"{root}/lib/f.cu", "#include <cassert>\n__device__ int f(int v) { assert(v > 0); return v; }")
    kernel = "namespace { __global__ void k(int* y) { *y = f(V) + length(); } }"
    write(f"{root}/app/k.cu", "#include <v.cuh>\n__device__ int f(int);\n" + kernel)
    write(
        f"{root}/lib/add.yaml",
        "buffers: {y: {type: i32, shape: 1}, w: {file: w.npz}}\nnodes: [{map: y = y + w}]",
    )
    np.savez(f"{root}/lib/w.npz", w=np.array([100], np.int32))
    pipeline = writes_define(files=["k.cu", "../lib/f.cu"], include_dirs=["../lib"], options=["-lineinfo"])
    pipeline["graphs"] = {"add": {"file": "../lib/add.yaml"}}
    pipeline["nodes"] += [
        {"graph": "add", "with": {"y": "y"}},
        {"host": "save", "args": ["y"], "path": "y.npy"},
    ]
    write(f"{root}/app/p.yaml", json.dumps(pipeline))


def test_the_bytes_do_not_depend_on_what_the_process_has_compiled():
    write("plain.yaml", "buffers: {y: {type: i32, shape: 1}}")
    write("p.yaml", json.dumps(writes_define(source="__global__ void k(int* y) {}", options=["-G"])))
    finished = run_script("""
        hotgraph.Engine(cache_dir="first").pack("plain.yaml", "a.hgpack", arch="sm_90")
        hotgraph.Engine(cache_dir="second").check("p.yaml")
        hotgraph.Engine(cache_dir="second").pack("plain.yaml", "b.hgpack", arch="sm_90")
    """)
    assert finished.returncode == 0, finished.stderr
    assert Path("a.hgpack").read_bytes() == Path("b.hgpack").read_bytes()


def test_the_bytes_do_not_depend_on_the_folder_or_the_cache(backend, monkeypatch, tmp_path, remove_compiler):
    for root in ("one", "zwei ü"):
        write_project(root)
    hotgraph.pack(tmp_path / "one/app/p.yaml", "ship/a.hgpack", arch="sm_90", with_data=True)
    monkeypatch.setenv("HOTGRAPH_CACHE_DIR", str(tmp_path / "cold"))
    monkeypatch.chdir("zwei ü/app")
    hotgraph.pack("p.yaml", tmp_path / "b.hgpack", arch="sm_90", with_data=True)
    monkeypatch.chdir(tmp_path)
    assert Path("ship/a.hgpack").read_bytes() == Path("b.hgpack").read_bytes()
    with zipfile.ZipFile("b.hgpack") as archive:
        for name in archive.namelist():
            assert tmp_path.name.encode() not in archive.read(name), name

    shutil.rmtree("one")
    remove_compiler()
    assert result_of(hotgraph.load("ship/a.hgpack")) == [1 + len("../lib/v.cuh\0") + 100]
    assert Path("ship/y.npy").exists()


@only_on("cpu")
def test_data_that_is_not_packed_is_looked_for_beside_the_pack(backend):
    write("src/p.yaml", "buffers: {y: {type: i32, file: data/y.csv}}")
    write("src/data/y.csv", "1\n")
    write("ship/data/y.csv", "2\n")
    assert hotgraph.pack("src/p.yaml", "ship/p.hgpack", arch="sm_90").data_files == 0
    assert np.ravel(result_of(hotgraph.load("ship/p.hgpack"))).tolist() == [2]
    np.savez("weights.npz", w=[1])
    for _ in range(2):  # A pack of any name may be replaced.
        hotgraph.pack("src/p.yaml", "ship/p.zip", arch="sm_90")
    for taken in ("src/p.yaml", "ship/../src/data/y.csv", "ship/data/y.csv", "weights.npz"):
        before = Path(taken).read_bytes()
        with pytest.raises(hotgraph.InputError, match="would overwrite"):
            hotgraph.pack("src/p.yaml", taken, arch="sm_90")
        assert Path(taken).read_bytes() == before


@only_on("cpu")
def test_a_whole_path_into_the_packs_folder_is_not_taken_for_a_relative_one(backend, tmp_path):
    write("src/p.yaml", f"buffers: {{y: {{file: w.csv}}, other: {{file: '{tmp_path}/ship/w.csv'}}}}")
    write("src/w.csv", "1\n")
    write("ship/w.csv", "8\n")
    hotgraph.pack("src/p.yaml", "ship/p.hgpack", arch="sm_90", with_data=True)
    graph = hotgraph.load("ship/p.hgpack")
    assert [graph.read(name).item() for name in ("y", "other")] == [1, 8]


@only_on("cpu")
def test_a_reload_sees_other_assembler_options(backend):
    graph = hotgraph.load(rewrite(STORED / "format-1.hgpack", lambda *_: None))
    assert not graph.reload().recompiled
    rewrite(
        STORED / "format-1.hgpack", lambda m, _: m["modules"][0]["builds"][-1].update(options=["-Xptxas=-O1"])
    )
    assert list(graph.reload().recompiled) == ["kernels"]


@only_on("cpu")
def test_a_checkpoint_is_packed_with_its_shards(backend):
    Path("w").mkdir()
    hotgraph.save_array("w/1.safetensors", np.array([4, 5], np.int32))
    content = Path("w/1.safetensors").read_bytes()
    (name,) = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    write("w/m.safetensors.index.json", json.dumps({"weight_map": {name: "1.safetensors"}}))
    write("w/y.csv", "4\n5")
    tensor = f"file: w/m.safetensors.index.json, tensor: '{name}'"
    checks = f"checks: [{{buffer: y, {tensor}}}, {{buffer: y, file: w/y.csv}}]"
    write("p.yaml", f"buffers: {{y: {{{tensor}}}}}\n{checks}")
    assert hotgraph.pack("p.yaml", "p.hgpack", arch="sm_90", with_data=True).data_files == 3
    shutil.rmtree("w")
    graph = hotgraph.load("p.hgpack")
    assert result_of(graph) == [4, 5]
    assert [check.passed for check in graph.check()] == [True, True]


def test_rank_is_filled_in_only_where_the_pipeline_writes_it(backend):
    Path("a{rank}").mkdir()
    write("a{rank}/0.csv", "4\n5")
    write("a{rank}/p.yaml", "buffers: {x: {type: i32, file: 0.csv}, y: {type: i32, file: '{rank}.csv'}}")
    hotgraph.pack("a{rank}/p.yaml", "a{rank}/p.hgpack", arch="sm_90")
    for file in ("a{rank}/p.yaml", "a{rank}/p.hgpack"):
        assert result_of(hotgraph.load(file)) == [4, 5]


def test_a_file_is_replaced_or_packed_however_deep_its_pipeline_lies(backend):
    deep = Path("a_long_name_of_a_folder", "and_another_one_inside_of_it")
    deep.mkdir(parents=True)
    write(deep / "y.csv", "4\n5")
    write(
        deep / "lib.yaml",
        "buffers: {w: {type: i32, file: y.csv}, y: {type: i32, shape: 2}}\nnodes: [{map: y = w}]",
    )
    write("0.csv", "6\n7")
    assert result_of(hotgraph.load(deep / "lib.yaml", inputs={"w": "{rank}.csv"})) == [6, 7]
    write(
        "p.yaml",
        f"graphs: {{g: {{file: {deep}/lib.yaml}}}}\nbuffers: {{y: {{type: i32, shape: 2}}}}\n"
        "nodes: [{graph: g, with: {y: y}}]",
    )
    hotgraph.pack("p.yaml", "p.hgpack", arch="sm_90", with_data=True)
    shutil.rmtree(deep)
    assert result_of(hotgraph.load("p.hgpack")) == [4, 5]


def test_an_imported_module_is_found_by_its_file_whichever_node_calls_it(backend, remove_compiler):
    for step in (1, 20):
        write(
            f"{step}.yaml",
            f"modules: {{m: {{source: '__global__ void k(int* o) {{ *o += {step}; }}'}}}}\n"
            "buffers: {o: {type: i32, shape: 1}}\nnodes: [{kernel: k, grid: 1, block: 1, args: [o]}]",
        )
    write(
        "p.yaml",
        """
params: {n: 1}
graphs: {one: {file: 1.yaml}, twenty: {file: 20.yaml}}
buffers: {y: {type: i32, shape: 1}}
nodes:
  - {id: a, graph: one, with: {o: y}}
  - {for: j, to: n, nodes: [{graph: twenty, with: {o: y}}]}
""",
    )
    hotgraph.pack("p.yaml", "p.hgpack", arch="sm_90")
    remove_compiler()
    assert result_of(hotgraph.load("p.hgpack", params={"n": 3})) == [61]
    graph = hotgraph.load("p.hgpack")
    graph["a"].update(graph="twenty")
    assert result_of(graph) == [40]


def leave_only_gpu_code(manifest, _):
    for item in manifest["modules"]:
        item["builds"] = [build for build in item["builds"] if build["target"] != "cpu"]


@only_on("cpu")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format=2, modules=3), "version 2 .* needs a newer hotgraph"),
        (lambda manifest, _: manifest.update(modules=[[]]), "manifest is damaged"),
        (lambda manifest, _: manifest["types"].reverse(), "a type that it lacks"),
        (lambda manifest, _: manifest["types"][6]["members"][1].update(offset=2**30), "smaller than what"),
        (lambda manifest, _: manifest["types"][6].update(size=2**30), "smaller than its type"),
        (lambda manifest, _: manifest.update(extra=[[]] * 2**20), "too many values"),
        (lambda manifest, _: manifest.update(pipeline=str(SAXPY)), "has no entry"),
        (lambda manifest, _: manifest["imports"].clear(), "has no pipeline 'halve.yaml'"),
        (lambda manifest, _: manifest["modules"].clear(), "module 'kernels' is not in the pack"),
        (lambda _, entries: entries.update({"data/../../x.npy": ""}), "leads outside"),
        (lambda _, entries: entries.update({"/x": ""}), "leads outside"),
        (leave_only_gpu_code, "no code for the CPU backend, only for sm_90"),
    ],
)
def test_a_wrong_pack_is_refused(backend, change, message):
    shutil.copytree(STORED / "format-1", ".", dirs_exist_ok=True)
    with pytest.raises(hotgraph.InputError, match=message):
        hotgraph.load(rewrite(STORED / "format-1.hgpack", change))


def test_a_damaged_cut_or_swollen_pack_is_refused():
    whole = (STORED / "format-1.hgpack").read_bytes()
    with zipfile.ZipFile(STORED / "format-1.hgpack") as archive:
        middles = [e.header_offset + 30 + len(e.filename) + e.compress_size // 2 for e in archive.infolist()]
    size_field = whole.rindex(b"PK\1\2") + 24
    cases = [(whole[:length], "truncated") for length in (0, 3, len(whole) // 2, len(whole) - 1)]
    cases += [
        (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :], "damaged")
        for at in middles[::7] + middles[-1:]
    ]
    cases += [(whole[:size_field] + b"\0\0\0\xf0" + whole[size_field + 4 :], "limit of 2048 MiB")]
    for content, message in cases:
        Path("bad.hgpack").write_bytes(content)
        with pytest.raises(hotgraph.PipelineError, match=f"bad.hgpack.*({message}|not a pack)"):
            hotgraph.Pipeline.load("bad.hgpack")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arch": "hopper"}, "not an architecture"),
        ({"arch": "sm_90a"}, "put -arch=sm_90a in the 'options'"),
        ({"arch": "sm_99"}, "does not know sm_99"),
        ({"over": {"m": [1]}}, "no param 'm'"),
        ({"over": {"n": "12"}}, "a list of values"),
        ({"over": {"n": range(1, 5000)}}, "more than 4096"),
    ],
)
def test_bad_options_write_nothing(options, message):
    with pytest.raises(hotgraph.InputError, match=message):
        hotgraph.pack(SAXPY, "p.hgpack", **options)
    assert not Path("p.hgpack").exists()


@only_on("cuda")
def test_a_pack_for_a_newer_gpu_is_refused(backend):
    def relabel(manifest, _):
        for item in manifest["modules"]:
            item["builds"][0]["target"] = "sm_990"

    with pytest.raises(hotgraph.InputError, match=r"no code for this GPU \(sm_\d+\), only for sm_990, cpu"):
        hotgraph.load(rewrite(STORED / "format-1.hgpack", relabel))


@only_on("cuda")
def test_ptx_has_the_bits_of_link_time_optimisation(backend, remove_compiler):
    write("f.cu", "__device__ float times(float a, float b) { return a * b; }")
    kernel = "__device__ float times(float, float);\n__global__ void k(float* y)"
    write("k.cu", kernel + " { y[threadIdx.x] = times(y[threadIdx.x], 1.1f) - 3; }")
    pipeline = {
        "modules": {"m": {"files": ["k.cu", "f.cu"], "lto": True}},
        "buffers": {"y": {"type": "f32", "shape": 64, "init": "i / 7"}},
        "nodes": [{"kernel": "k", "grid": 1, "block": 64, "args": ["y"]}],
    }
    write("p.yaml", json.dumps(pipeline))
    expected = result_of(hotgraph.load("p.yaml"))
    hotgraph.pack("p.yaml", "p.hgpack", arch="sm_80")
    remove_compiler()
    assert result_of(hotgraph.load("p.hgpack")) == expected


def test_kernels_are_merged_with_the_same_bits(backend, remove_compiler):
    source = """__global__ void k(int n, float a, float* y) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] = a * y[i] + 0.1f;
    }"""
    pipeline = {
        "params": {"n": 1000},
        "modules": {"m": {"source": source}},
        "buffers": {"y": {"type": "f32", "shape": "n", "init": "i / 7"}},
        "nodes": [{"kernel": "k", "threads": "n", "args": ["n", a, "y"]} for a in (1.1, 0.7, -1.3)],
    }
    write("p.yaml", json.dumps(pipeline))
    expected = result_of(hotgraph.load("p.yaml", params={"n": 777}, optimize=False))
    for arch in ("sm_80", "sm_90"):
        hotgraph.pack("p.yaml", f"{arch}.hgpack", arch=arch)
    remove_compiler()
    for arch in ("sm_80", "sm_90"):
        graph = hotgraph.load(f"{arch}.hgpack", params={"n": 777})
        assert graph.optimize()
        assert result_of(graph) == expected
        assert [len(group) for group in graph.describe().fused] == [3]
