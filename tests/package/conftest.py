"""Installs hotgraph as its users do, outside the checkout. `./dev package` runs these tests.

The compiler cache knows a source by its path from the build folder. So each route builds in a folder at the
top of its copy of the checkout, with the flags of the main build, and finds the engine's objects compiled.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SETTINGS = {
    "HOTGRAPH_WERROR": os.environ.get("HOTGRAPH_WERROR", "OFF"),
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_CXX_FLAGS_RELEASE": "-O2",
    "CMAKE_CXX_COMPILER_LAUNCHER": "ccache" if shutil.which("ccache") else "",
}


def run(*command, **options):
    """Returns its stdout, and fails the test unless it succeeds."""
    ended = subprocess.run(command, capture_output=True, text=True, **options)
    assert ended.returncode == 0, f"{command}\n{ended.stdout[-6000:]}\n{ended.stderr[-6000:]}"
    return ended.stdout


def build_project(source, build, **more):
    settings = [f"-D{name}={value}" for name, value in (SETTINGS | more).items()]
    run("cmake", "-G", "Ninja", "-S", source, "-B", build, *settings)
    run("cmake", "--build", build)


def clone(repository, folder):
    run("git", "clone", "--quiet", repository, folder)
    return folder


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    os.environ.update(CCACHE_BASEDIR=str(folder), CCACHE_NOHASHDIR="1", TMPDIR=str(folder))
    # Otherwise pip takes the name that Python was built with, which the cache counts as another compiler.
    os.environ.setdefault("CXX", "c++")
    for name in ("PYTHONPATH", "VIRTUAL_ENV"):
        os.environ.pop(name, None)
    return folder


@pytest.fixture(scope="session")
def repository(scratch):
    """The working tree as it is, committed on a branch `main`."""
    folder = scratch / "hotgraph.git"
    run("git", "init", "--quiet", "--bare", "--initial-branch=main", folder)
    git = ["git", f"--git-dir={folder}", f"--work-tree={ROOT}", "-c", "commit.gpgsign=false"]
    run(*git, "add", "--all", cwd=ROOT)
    run(
        *git,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "commit",
        "--quiet",
        "-m",
        "Snapshot",
    )
    return folder


@pytest.fixture(scope="session")
def work(scratch):
    """A user's folder, which holds a pipeline."""
    folder = scratch / "work"
    folder.mkdir()
    shutil.copy(ROOT / "examples" / "saxpy.yaml", folder)
    return folder


def expect_runner_to_work(runner, work):
    """With an empty environment, but for the place of NVIDIA's wheels when those stand in for a toolkit."""
    toolkit = {
        name: value for name, value in os.environ.items() if name == "CUDA_HOME" and ".toolkit" in value
    }
    answer = run(runner, "run", work / "saxpy.yaml", "--set", "n=4", "--json", env=toolkit, cwd="/")
    assert json.loads(answer)["runs"][0]["outputs"]["y"]["values"] == [1, 3, 5, 7]


def expect_two_ranks_to_work(runner, work):
    if not shutil.which("mpirun"):
        pytest.skip("MPI is missing")
    file = work / "ranks.yaml"
    file.write_text(
        "{buffers: {y: {type: i32, init: [rank + 1]}}, nodes: [allreduce: {buffer: y}], outputs: y}"
    )
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", "2"]
    answer = run(*launcher, runner, "run", file, "--json", timeout=120)
    assert json.loads(answer)["runs"][0]["outputs"]["y"]["values"] == [3]
