"""Runs the manual's pipelines and runner commands, each page in a folder of its own, and follows its links.

A block is a file when the text above it ends with the file's name in backquotes and a colon. Any other `yaml`
block is run. A `console` block must print what it shows. An `sh` block is run if it needs only the runner.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RUNNER = Path(sys.argv.pop(1)).resolve()
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/README.md")])
BLOCK = re.compile(r"^(?:[^\n]*`([\w.]+\.\w+)`:\n\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNER_COMMAND = re.compile(r"(build/)?hotgraph |\./dev run ")
HELPER_COMMAND = re.compile(r"cd |cc ")
END = "end of the command's output\n"


class Shell:
    """One shell for a page, so that a server outlives the block that starts it."""

    def __init__(self, folder):
        environment = {"PATH": f"{folder / 'build'}:{os.environ['PATH']}", "HOTGRAPH_BACKEND": "cpu"}
        self.folder = folder
        self.process = subprocess.Popen(
            ["bash"],
            cwd=folder,
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, command):
        """Gives the exit status and the output."""
        line = f'{{ {command}\n}} </dev/null; printf "%s%s\\n" "{END}" $?'
        print(line, file=self.process.stdin, flush=True)
        output = ""
        while not output.endswith(END):
            line = self.process.stdout.readline()
            if not line:
                raise EOFError(f"the shell ended after: {output}")
            output += line
        return int(self.process.stdout.readline()), output.removesuffix(END)

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


def furnish(folder):
    """Lays out what the pages take for granted."""
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("out"))
    shutil.copytree(ROOT / "engine/include", folder / "engine/include")
    shutil.copytree(ROOT / "tests/docs/given", folder, dirs_exist_ok=True)
    for name in ("build", "include"):
        (folder / name).mkdir()
    (folder / "build/hotgraph").symlink_to(RUNNER)
    photo = [RUNNER, "run", "/dev/stdin", "--backend", "cpu", "--out", f"p={folder / 'photo.png'}"]
    subprocess.run(photo, input=b"buffers: {p: {type: u8, shape: [480, 640, 3]}}", check=True)
    tensors = ["model.norm.weight", "model.layers.0.up.weight", "model.layers.1.up.weight"]
    entries = {
        name: {"dtype": "U8", "shape": [1], "data_offsets": [k, k + 1]} for k, name in enumerate(tensors)
    }
    header = json.dumps(entries).encode()
    (folder / "model.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header + bytes(len(tensors))
    )


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class ManualTest(unittest.TestCase):
    def expect_success(self, shell, command):
        status, output = shell.run(command)
        self.assertEqual(status, 0, f"{command}\n{output}")

    def run_block(self, shell, language, text):
        """Returns whether it is of a kind that runs."""
        lines = text.splitlines()
        # A list is a few nodes, and `capture` needs a program that registers the function.
        if language == "yaml" and not text.startswith("- ") and "capture:" not in text:
            (shell.folder / "snippet.yaml").write_text(text)
            self.expect_success(shell, "hotgraph run snippet.yaml")
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                self.assertEqual(shell.run(command)[1], shown, command)
        elif language == "sh" and all(RUNNER_COMMAND.match(x) or HELPER_COMMAND.match(x) for x in lines):
            for line in lines:
                self.expect_success(shell, line.replace("./dev run", "hotgraph run"))
            shell.run(f"cd '{shell.folder}'")
        else:
            return False
        return True

    def test_snippets_do_what_the_pages_say(self):
        ran = 0
        for page in PAGES:
            with tempfile.TemporaryDirectory() as folder:
                furnish(Path(folder))
                shell = Shell(Path(folder))
                for name, language, text in BLOCK.findall(page.read_text()):
                    if name:
                        (shell.folder / name).write_text(text)
                        continue
                    with self.subTest(page=str(page), block=text[:60]):
                        ran += self.run_block(shell, language, text)
                shell.close()
        self.assertGreater(ran, 25)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
                with self.subTest(page=str(page), link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))


if __name__ == "__main__":
    unittest.main()
