"""Chat with a language model that runs as one hotgraph pipeline. `/temperature 0.8` changes it as it runs."""

import argparse
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
import model
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

import hotgraph

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetch(name: str) -> Path:
    """The folder `name`, or else that model of the Hugging Face Hub, which is downloaded once."""
    if Path(name).is_dir():
        return Path(name)
    files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=files))


class Chat:
    def __init__(self, folder: Path, graph: hotgraph.Graph, system: str | None) -> None:
        self.graph = graph
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        config = json.loads((folder / "tokenizer_config.json").read_text(encoding="utf-8"))
        templates = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self.template = templates.from_string(config["chat_template"])
        self.messages = [] if system is None else [{"role": "system", "content": system}]

    def reply(self, message: str, most_tokens: int) -> Iterator[str]:
        messages = [*self.messages, {"role": "user", "content": message}]
        text = self.template.render(messages=messages, add_generation_prompt=True)
        prompt = list(self.tokenizer.encode(text, add_special_tokens=False).ids)
        decoder, pieces = self.tokenizer.decode_stream(skip_special_tokens=True), []
        for token in itertools.islice(model.generate(self.graph, prompt), most_tokens):
            pieces.append(decoder.step(token) or "")
            yield pieces[-1]
        self.messages = [*messages, {"role": "assistant", "content": "".join(pieces)}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("message", nargs="*", help="each is answered in turn; with none, each line of stdin")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a folder, or a name on the Hugging Face Hub")
    parser.add_argument("--system", help="a system prompt in place of the model's own")
    parser.add_argument("--temperature", type=float, default=0.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-tokens", type=int, default=256, help="in one reply")
    arguments = parser.parse_args()

    folder = fetch(arguments.model)
    with model.load(folder, {"temperature": arguments.temperature, "seed": arguments.seed}) as graph:
        chat = Chat(folder, graph, arguments.system)
        for line in filter(str.strip, arguments.message or sys.stdin):
            if line.startswith("/temperature"):
                graph.set(temperature=float(line.removeprefix("/temperature")))
                continue
            for piece in chat.reply(line.strip(), arguments.max_tokens):
                print(piece, end="", flush=True)
            print(flush=True)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, hotgraph.Error) as error:
        sys.exit(f"error: {error}")
