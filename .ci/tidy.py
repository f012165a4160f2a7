"""Runs clang-tidy for `./dev lint`.

Most of its time goes into parsing library headers, so the sources of one target are checked as one unit.
Each clean source is then remembered in the user's cache folder, under a digest of the file, its headers,
its flags and the checks. No path of the checkout is in the digest, so another clone gains too.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLEAN_RESULTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hotgraph" / "lint"
SETTINGS = ROOT / ".clang-tidy"
# Release 22 skips system headers, which halves the time.
TIDY = "clang-tidy-22" if shutil.which("clang-tidy-22") else "clang-tidy"
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
NAMESPACE = re.compile(r"^namespace (?!std )[\w:]+ \{", re.MULTILINE)
USING = re.compile(r"^using [\w:]+::(\w+);", re.MULTILINE)


@dataclass(frozen=True)
class Target:
    """How some sources are compiled. Their file-local names differ, so they can form one unit."""

    name: str
    flags: tuple[str, ...]


def tidy(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [TIDY, "--quiet", f"--config-file={SETTINGS}", "--extra-arg=-Wno-error", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@functools.cache
def tidy_version() -> str:
    return subprocess.check_output([TIDY, "--version"], text=True).split("Host CPU")[0]


@functools.cache
def search_path(flags: tuple[str, ...]) -> tuple[Path, ...]:
    with tempfile.NamedTemporaryFile(suffix=".cpp") as empty:
        listing = tidy(empty.name, "--", "-v", *flags).stdout.split("search starts here:")[-1]
    return tuple(Path(line.strip()) for line in listing.split("End of search list")[0].strip().splitlines())


@functools.cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def includes_of(file: Path, folders: tuple[Path, ...]) -> list[Path]:
    found = []
    for name in INCLUDE.findall(file.read_bytes()):
        places = (folder / os.fsdecode(name) for folder in (file.parent, *folders))
        if header := next((place for place in places if place.is_file()), None):
            found.append(header.resolve())
    return found


@functools.cache
def is_ours(file: Path) -> bool:
    return file.is_relative_to(ROOT) and ".toolkit" not in file.parts


@functools.cache
def inputs_of(source: Path, target: Target) -> frozenset[Path]:
    """The source, every header of ours that it reaches, and the libraries' headers that those name."""
    seen, pending = {source}, [source]
    while pending:
        headers = set(includes_of(pending.pop(), search_path(target.flags))) - seen
        seen |= headers
        pending += filter(is_ours, headers)
    return frozenset(seen)


def write_unit(folder: Path, sources: list[Path], inputs: set[Path]) -> list[str | Path]:
    """Writes a file that includes every source, and returns the arguments that check it.

    A module map makes each of our files a Clang submodule, which sees only what it includes. So a source
    that leans on its neighbour's includes fails, as it would by itself. Library headers share one
    submodule, or each would be parsed many times.
    """
    # Clang shows an unnamed namespace only to those who see its first opening, so all must see that.
    openings = {opening for source in sources for opening in NAMESPACE.findall(source.read_text())}
    prelude = folder / "prelude.hpp"
    prelude.write_text("namespace {}\n" + "".join(f"{line} namespace {{}} }}\n" for line in sorted(openings)))

    code = sorted(file for file in inputs if file.suffix != ".inc")
    modules = [[prelude, *(file for file in code if not is_ours(file))]]
    modules += [[file] for file in code if is_ours(file)]
    lines = []
    for number, files in enumerate(modules):
        lines += [f"module m{number} {{", *(f'  header "{file}"' for file in files), "  export *", "}"]
    (folder / "unit.modulemap").write_text("\n".join(["module unit {", *lines, "}"]))

    include = '#include "{}"  // NOLINT(bugprone-suspicious-include)\n'
    (folder / "unit.cpp").write_text("".join(map(include.format, [prelude, *sources])))
    visibility = ["-Xclang", "-fmodules-local-submodule-visibility", "-fmodule-name=unit"]
    return [folder / "unit.cpp", "--", *visibility, f"-fmodule-map-file={folder / 'unit.modulemap'}"]


def unused_usings(source: Path) -> list[str]:
    """Stands in for misc-unused-using-decls, which looks only at a unit's main file."""
    text = re.sub(r"//.*", "", source.read_text())
    unused = [name for name in USING.findall(text) if len(re.findall(rf"\b{name}\b", text)) == 1]
    return [f"{source}: error: using declaration '{name}' is unused\n" for name in unused]


def report(result: subprocess.CompletedProcess[str]) -> bool:
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


class Tidy:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.sources: dict[Target, list[Path]] = defaultdict(list)
        for entry in json.loads((build / "compile_commands.json").read_text()):
            words, source = shlex.split(entry["command"]), Path(entry["file"]).resolve()
            output = words.index("-o")
            if source.suffix == ".cpp" and source.is_file():
                flags = tuple(word for word in words[1:output] if word != "-Werror")
                self.sources[Target(words[output + 1].split(".dir/")[0], flags)].append(source)

    def marker(self, source: Path, target: Target) -> Path:
        """The file whose existence says that the source is clean."""
        files = [f"{file} {digest_of(file)}" for file in inputs_of(source, target) | {SETTINGS}]
        lines = [tidy_version(), " ".join(target.flags), *files]
        portable = sorted(line.replace(str(self.build), "BUILD").replace(str(ROOT), "ROOT") for line in lines)
        return CLEAN_RESULTS / hashlib.sha256("\n".join(portable).encode()).hexdigest()

    def check_unit(self, target: Target, sources: list[Path]) -> bool:
        inputs = {file for source in sources for file in inputs_of(source, target)}
        with tempfile.TemporaryDirectory() as folder:
            unit = write_unit(Path(folder), sources, inputs) if len(sources) > 1 else [*sources, "--"]
            is_clean = report(tidy(*unit, *target.flags))
        if unused := [line for source in sources for line in unused_usings(source)]:
            print(*unused, sep="", end="", flush=True)
            return False
        was_edited = any(digest_of.__wrapped__(file) != digest_of(file) for file in inputs)
        if is_clean and not was_edited:
            with suppress(OSError):
                CLEAN_RESULTS.mkdir(parents=True, exist_ok=True)
                for source in sources:
                    self.marker(source, target).touch()
        return is_clean

    def check(self, files: set[Path], jobs: int) -> bool:
        """Checks the sources among `files`, and the sources that include any header among them."""
        units = []
        for target, sources in self.sources.items():
            reached = (source for source in sources if inputs_of(source, target) & files)
            if stale := [source for source in reached if not self.marker(source, target).exists()]:
                units.append((target, stale))
        units.sort(key=lambda unit: -len(unit[1]))
        # For a source that no target builds, clang-tidy borrows the flags of a neighbour.
        strays = {file for file in files if file.suffix == ".cpp"}.difference(*self.sources.values())
        count = len(strays) + sum(len(sources) for _, sources in units)
        print(f"clang-tidy: {count} files that are not known to be clean", flush=True)
        with ThreadPoolExecutor(jobs) as pool:
            results = [pool.submit(self.check_unit, *unit) for unit in units]
            alone = pool.map(lambda source: report(tidy("-p", self.build, source)), strays)
            return all([*alone, *(result.result() for result in results)])
