import math
import os
import signal

import numpy as np
import pytest
from conftest import only_on, run_script

import hotgraph

# Each thread spins for `work` rounds, so the order of the times is known on any backend.
SOURCE = """
__device__ int launches;
__device__ unsigned sinks[4];
__global__ void k(int work, int flaw, const float* x, float* y) {
  float v = x[threadIdx.x];
  unsigned mixed = work;
  for (int r = 0; r < work * SCALE; ++r) mixed = mixed * mixed + r;
  sinks[threadIdx.x] = mixed;
  if (flaw == 1) v *= 1.00001f;
  if (flaw == 2) v *= 1.01f;
  if (flaw == 3) v = __int_as_float(0x7fc00000);
  if (flaw == 4) return;
  if (flaw == 5) *(volatile float*)16 = v;
  y[threadIdx.x] += v + launches;
  __syncthreads();
  if (threadIdx.x == 0) ++launches;
}
"""


def pipeline(*more_nodes, **changes):
    return {
        "params": {"work": 0, "flaw": 0, "scale": 1, "block": 4, "n": 4, "a": 1},
        "buffers": {"x": {"type": "f32", "shape": 4, "init": "a * i"}, "y": {"type": "f32", "shape": "n"}},
        "modules": {"m": {"source": SOURCE, "defines": {"SCALE": "scale"}}},
        "nodes": [
            {"kernel": "k", "grid": 1, "block": "block", "args": ["work", "flaw", "x", "y"]},
            *more_nodes,
        ],
        "outputs": ["y"],
        **changes,
    }


def errors(tuning):
    return [point.error for point in tuning.points]


def test_the_fastest_point_wins_and_the_graph_is_as_it_was(backend):
    graph = hotgraph.load(pipeline(), params={"work": 7})
    graph.launch()
    before, seen = graph.stats(), []
    over = {"work": [500], "scale": [500, 0, 0.0]}
    tuning = graph.tune(over, timeout=600, progress=lambda *counts: seen.append(counts))
    assert tuning.best == {"work": 500, "scale": 0}
    assert errors(tuning) == [None] * 2
    assert seen == [(1, 2), (2, 2)]
    assert "Tried all 2 points" in str(tuning)
    assert ("tell nothing about a GPU" in str(tuning)) == (backend == "cpu")
    assert (graph.stats(), graph.get("work")) == (before, 7)
    graph.launch()
    assert graph.read("y").tolist() == [1, 3, 5, 7]


def test_outputs_are_held_to_those_of_the_defaults(backend):
    graph = hotgraph.load(pipeline())
    found = errors(graph.tune({"flaw": [0, 1, 2, 3, 4]}))
    assert found[:2] == [None, None]
    assert found[2] == "element 1 of output 'y' is 1.01, and 1 at the defaults; rtol allows 0.0003"
    assert "is nan, and 0 at" in found[3]
    assert "is 0, and 1 at" in found[4]
    assert errors(graph.tune({"flaw": [2]}, rtol=0.02)) == [None]
    assert errors(graph.tune({"n": [5]})) == ["output 'y' is f32[5], and f32[4] at the defaults"]
    assert "2048" in graph.tune({"block": [2048]}).points[0].error

    graph.set(flaw=3)
    tuning = graph.tune({"flaw": [3, 0]})
    assert [error is None for error in errors(tuning)] == [True, False]
    assert "a wrong point may pass" in str(tuning)


def test_floats_in_structs_have_the_tolerance_and_integers_none(backend):
    source = "struct S { float v; int k; }; __global__ void k(S* s, float v, int k) { s[1] = {v, k}; }"
    graph = hotgraph.load(
        {
            "params": {"v": 1.0, "k": 1_000_000},
            "buffers": {"s": {"type": {"struct": "S"}, "shape": 2}},
            "modules": {"m": {"source": source}},
            "nodes": [{"kernel": "k", "threads": 1, "block": 1, "args": ["s", "v", "k"]}],
            "outputs": ["s"],
        }
    )
    assert errors(graph.tune({"v": [1.00001], "k": [1_000_000, 1_000_001]})) == [
        None,
        "element 1 of output 's.k' is 1000001, and 1000000 at the defaults",
    ]


def test_checks_and_inits_follow_the_params_even_if_the_defaults_fail(backend):
    checked = pipeline(checks=[{"buffer": "y", "equals": "a * i + work"}])
    tuning = hotgraph.load(checked, params={"flaw": 4}).tune({"a": [2, 3], "flaw": [0], "work": [0, 1]})
    assert [error is None for error in errors(tuning)] == [True, False, True, False]
    assert "the check of 'y' failed" in tuning.defaults.error
    assert "neither checks nor outputs" in str(hotgraph.load(pipeline(outputs=[])).tune({"flaw": [2]}))


def test_no_launch_has_an_outside_effect(backend, tmp_path):
    calls = []

    @hotgraph.writes("y")
    def double(y):
        y *= 2

    definition = pipeline(
        {"host": "save", "args": ["y"], "path": str(tmp_path / "y.npy"), "enabled": "work > 0"},
        {"for": "j", "to": "work", "nodes": [{"host": "log", "args": ["y"]}]},
        {"id": "twice", "host": "double", "args": ["y"]},
        {"record": "done"},
        events=["done"],
        checks=[{"buffer": "y", "equals": "2 * i"}],
    )
    graph = hotgraph.load(definition, callbacks={"log": calls.append, "double": double})
    tuning = graph.tune({"work": [0, 2, 1]})
    assert errors(tuning) == [None] * 3
    assert (calls, list(tmp_path.iterdir())) == ([], [])
    with pytest.raises(hotgraph.InputError, match="never recorded"):
        hotgraph.elapsed_ms(graph.event("done"), graph.event("done"))
    assert "their callbacks ran in every launch: twice" in str(tuning)


def test_written_and_bound_buffers_are_the_inputs_and_stay_as_they_are(backend):
    definition = pipeline(checks=[{"buffer": "y", "equals": 12}])
    holder = hotgraph.load({"buffers": {"y": {"type": "f32", "shape": 4, "init": 5}}, "nodes": []})
    holder.sync()
    graph = hotgraph.load(definition, bind={"y": holder.buffer("y")})
    graph.write("x", np.full(4, 7, np.float32))
    found = errors(graph.tune({"n": [4, 5], "work": [0, 1]}))
    assert found[:2] == [None, None]
    assert "bound to the caller's memory" in found[2]
    assert holder.read("y").tolist() == [5] * 4
    graph.reset()
    assert "is 5 and should be 12" in graph.tune({"work": [0]}).points[0].error


def test_a_written_buffer_is_still_an_input_after_a_resize(backend):
    graph = hotgraph.load(pipeline(checks=[{"buffer": "y", "equals": "5 + i"}]), params={"n": 8})
    graph.write("y", np.full(8, 5, np.float32))
    graph.set(n=4)
    assert errors(graph.tune({"work": [0]})) == [None]


def test_a_point_that_resizes_a_written_buffer_keeps_its_contents(backend):
    definition = {
        "params": {"pad": 0},
        "buffers": {"x": {"type": "f32", "shape": [2, "2 + pad"]}, "y": {"type": "f32", "shape": [2, 2]}},
        "nodes": [{"memcpy": {"from": "x[:, 0:2]", "to": "y"}}],
        "outputs": ["y"],
    }
    graph = hotgraph.load(definition)
    graph.write("x", np.array([[1, 2], [3, 4]], np.float32))
    assert errors(graph.tune({"pad": [0, 2]})) == [None, None]


def test_a_variable_starts_from_each_points_own_initializer(backend):
    source = "__constant__ float w[1] = {K}; __global__ void k(float* y) { *y = *w; }"
    definition = {
        "params": {"k": 4},
        "modules": {"m": {"source": source, "defines": {"K": "k"}}},
        "buffers": {"w": {"symbol": "w"}, "y": {"type": "f32", "shape": 1}},
        "nodes": [{"kernel": "k", "grid": 1, "block": 1, "args": ["y"]}],
        "checks": [{"buffer": "y", "equals": 4}],
    }
    wrong, right = errors(hotgraph.load(definition).tune({"k": [1, 4]}))
    assert "is 1 and should be 4" in wrong
    assert right is None


def test_a_load_is_not_given_a_stale_file_in_place_of_a_saved_one(backend, tmp_path):
    np.save(tmp_path / "y.npy", np.zeros(4, np.float32))
    save, load = ({"host": name, "args": ["y"], "path": str(tmp_path / "y.npy")} for name in ("save", "load"))
    assert errors(hotgraph.load(pipeline(load, save)).tune({"work": [0, 1]})) == [None, None]
    with pytest.raises(hotgraph.InputError, match="tuning saves nothing"):
        hotgraph.load(pipeline(load, save, load)).tune({"work": [0, 1]})


def test_each_point_is_judged_by_the_files_that_it_saves_and_loads(backend, tmp_path):
    np.save(tmp_path / "y.npy", np.arange(4, dtype=np.float32))
    save, load = ({"host": name, "args": ["y"], "path": str(tmp_path / "y.npy")} for name in ("save", "load"))
    graph = hotgraph.load(pipeline(save | {"enabled": "work % 2 == 1"}, load | {"enabled": "work != 1"}))
    found = errors(graph.tune({"work": [0, 1, 2, 3, 4]}))
    assert [error and "tuning saves nothing" in error for error in found] == [None, None, None, True, None]


def test_a_point_is_valid_exactly_if_a_new_graph_takes_it(backend):
    ones = {"type": "f32", "init": 1}
    buffers = {"x": ones | {"shape": "m"}, "y": ones | {"shape": 4}}
    spread = {
        "params": {"m": 4, "k": 0},
        "buffers": buffers,
        "nodes": [{"map": "y = x * 2"}],
        "outputs": ["y"],
    }
    assert [bool(error) for error in errors(hotgraph.load(spread).tune({"m": [1, 3, 4]}))] == [0, 1, 0]

    buffers = {"x": ones | {"shape": ["m", 1]}, "z": ones | {"shape": 3}, "y": ones | {"shape": 1}}
    mean = spread | {"buffers": buffers, "nodes": [{"reduce": "y = mean(x * z)"}]}
    for point in hotgraph.load(mean).tune({"m": [3, 4], "k": [0, 1]}).points:
        assert "could pair up flat" in point.error if point.params["m"] == 3 else point.error is None


def test_a_point_may_write_a_buffer_that_the_defaults_only_read_from_a_file(backend, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(4, dtype=np.float32))
    graph = hotgraph.load(
        {
            "params": {"k": 0},
            "buffers": {"x": {"file": str(tmp_path / "x.npy")}, "y": {"type": "f32", "shape": 4}},
            "nodes": [{"for": "j", "to": "k", "nodes": [{"map": "x = x + 1"}]}, {"map": "y = x - k"}],
            "outputs": ["y"],
        }
    )
    assert errors(graph.tune({"k": [0, 1, 2]})) == [None] * 3
    assert graph.read("x").tolist() == [0, 1, 2, 3]
    if backend == "cpu":
        constant = np.ones(4, np.float32)
        constant.flags.writeable = False
        graph.bind("x", constant)
        assert "read-only" in errors(graph.tune({"k": [1]}))[0]


def test_each_point_is_timed_with_the_merges_that_it_allows(backend, monkeypatch):
    monkeypatch.setenv("HOTGRAPH_OPTIMIZE", "first")
    source = "__global__ void k(int* y) { ++y[blockIdx.x * blockDim.x + threadIdx.x]; }"
    definition = {
        "params": {"b": 32},
        "buffers": {"y": {"type": "i32", "shape": 256}},
        "modules": {"m": {"source": source}},
        "nodes": [{"kernel": "k", "threads": 256, "block": block, "args": ["y"]} for block in (64, "b")],
        "outputs": ["y"],
    }
    tuning = hotgraph.load(definition).tune({"b": [32, 64, 128]})
    assert [point.optimized for point in tuning.points] == [False, True, False]


@only_on("cpu")
def test_a_space_that_does_not_fit_the_budget_is_sampled_by_its_seed(backend):
    graph = hotgraph.load(pipeline())
    over = {"work": range(1000), "a": range(1000)}

    def stop_at_five(tried, size):
        if tried == 5:
            os.kill(os.getpid(), signal.SIGINT)

    def first_points(seed):
        with pytest.raises(KeyboardInterrupt) as raised:
            graph.tune(over, seed=seed, progress=stop_at_five)
        return [point.params for point in raised.value.tuning.points]

    assert len(first_points(1)) == 5
    assert first_points(1) == first_points(1) != first_points(2)
    cut = str(graph.tune(over, budget=1e-9, seed=7))
    assert "Tried 1 of 1000000 points" in cut
    assert "random ones (seed 7)" in cut


@only_on("cpu")
def test_the_cpu_backend_goes_on_after_a_fault_or_a_timeout(backend):
    graph = hotgraph.load(pipeline())
    assert [error is None for error in errors(graph.tune({"flaw": [5, 0]}))] == [False, True]
    # The sound point has the same timeout, and must keep to it on a busy machine.
    found = errors(graph.tune({"work": [2**31 - 1, 0]}, timeout=3))
    assert found == ["a launch did not end within the timeout of 3 s", None]
    graph.set(flaw=5)
    with pytest.raises(hotgraph.InputError, match=r"the defaults \(flaw=5\) fail"):
        graph.tune({"flaw": [0]})


@only_on("cuda")
def test_a_fault_raises_with_the_results_so_far(backend):
    done = run_script("""
        from tune_test import pipeline
        try:
            hotgraph.load(pipeline()).tune({"flaw": [0, 5, 1]})
        except hotgraph.TuneError as error:
            print(error.fatal, error.tuning.best, [point.error is None for point in error.tuning.points])
    """)
    assert done.stdout == "True {'flaw': 0} [True, False]\n", done.stderr


@only_on("cpu")
@pytest.mark.parametrize(
    ("over", "options", "cause"),
    [
        ({}, {}, "nothing to tune"),
        ({"wok": [1]}, {}, "did you mean 'work'"),
        ({"work": []}, {}, "no values"),
        ({"work": "12"}, {}, "a list of values"),
        ({"work": [0.5]}, {}, "must be an int"),
        ({name: range(10_001) for name in ("work", "flaw", "a")}, {}, "more than 10"),
        ({"work": [1]}, {"budget": 0}, "more than 0 seconds"),
        ({"work": [1]}, {"rtol": math.nan}, "rtol must be"),
    ],
)
def test_bad_arguments_are_refused(backend, over, options, cause):
    with pytest.raises(hotgraph.InputError, match=cause):
        hotgraph.load(pipeline()).tune(over, **options)
