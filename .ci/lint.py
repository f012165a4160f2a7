"""Runs the formatters and linters for `./dev lint`."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from tidy import ROOT, Tidy

SCRIPTS = {ROOT / "dev", ROOT / ".ci" / "run"}
PACKAGE = ROOT / "python" / "hotgraph"


def project_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted(ROOT / name for name in set(names) if (ROOT / name).is_file())


def run_tool(command: list[str], files: list[Path]) -> bool:
    if not files:
        return True
    print(f"{' '.join(command)}: {len(files)} files", flush=True)
    return subprocess.run([*command, *files], cwd=ROOT).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", type=Path, nargs="*")
    arguments = parser.parse_args()
    files = [file.resolve() for file in arguments.files] or project_files()
    if absent := [str(file) for file in files if not file.is_file()]:
        parser.error(f"not a file: {', '.join(absent)}")

    cpp = [file for file in files if file.suffix in (".cpp", ".hpp", ".h")]
    python = [file for file in files if file.suffix in (".py", ".pyi")]
    package = [PACKAGE] if any(file.is_relative_to(PACKAGE) for file in python) else []
    javascript = [file for file in files if file.suffix == ".js"]
    shell = [file for file in files if file.suffix in (".sh", ".bash") or file in SCRIPTS]
    # Each release of clang-format lays code out a little differently.
    formatter = "clang-format-14" if shutil.which("clang-format-14") else "clang-format"
    ruff_flags = ["--quiet", "--no-cache", "--config=.ci/ruff.toml"]
    try:
        results = [
            run_tool([formatter, "--dry-run", "--Werror"], cpp),
            run_tool(["ruff", "check", *ruff_flags], python),
            run_tool(["ruff", "format", "--diff", *ruff_flags], python),
            run_tool([sys.executable, "-m", "mypy", f"--cache-dir={arguments.build / 'mypy'}"], package),
            run_tool(["shellcheck", "--external-sources"], shell),
            # The scripts of a page share one scope, so a name that one leaves unused is there for the next.
            run_tool(["deno", "lint", "--quiet", "--rules-exclude=no-unused-vars"], javascript),
            not cpp or Tidy(arguments.build).check(set(cpp), arguments.jobs),
        ]
    except FileNotFoundError as error:
        sys.exit(f"lint: cannot find {error.filename}")
    print("lint: clean" if all(results) else "lint: failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
