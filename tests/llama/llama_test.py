import importlib
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import reference

import hotgraph

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "llama"
sys.path.insert(0, str(EXAMPLE))
model = importlib.import_module("model")

# No count of rows is a multiple of a block's.
TINY = reference.SMOLLM2_135M | {
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "vocab_size": 11,
}


def require_gpu():
    try:
        assert hotgraph.Engine(backend="cuda").device_name
    except hotgraph.DeviceError as error:
        pytest.skip(error.message)


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    if request.param == "cuda":
        require_gpu()
    return request.param


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    reference.write_seeded_checkpoint(folder, TINY)
    return folder


@pytest.fixture(scope="module")
def chat():
    for package in ("huggingface_hub", "jinja2"):
        pytest.importorskip(package)
    pytest.importorskip("tokenizers", "1")
    return importlib.import_module("chat")


@pytest.fixture(scope="module")
def smollm(chat):
    try:
        return chat.fetch(chat.DEFAULT_MODEL)
    except OSError as error:
        pytest.skip(f"cannot fetch {chat.DEFAULT_MODEL}: {error}")


def logits_of_each(graph, tokens):
    graph.write("tokens", np.pad(tokens, (0, graph.get("context") + 1 - len(tokens))))
    graph.write("position", [0])
    graph.set(prompt=len(tokens), steps=1)
    rows = []
    for _ in tokens:
        graph.launch()
        rows.append(graph.read("logits"))
    return np.array(rows)


def assert_close(actual, expected):
    # The example keeps keys and values as bf16, and the reference does not round them.
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.01 * np.abs(expected).max())


def reply(graph, prompt, count=None):
    return list(itertools.islice(model.generate(graph, prompt), count))


def test_the_real_model_has_the_logits_of_the_reference(chat, smollm):
    graph = model.load(smollm, backend="cpu")
    tokenizer = chat.Chat(smollm, graph, None).tokenizer
    tokens = list(tokenizer.encode("The capital of France is").ids)
    assert_close(logits_of_each(graph, tokens), reference.logits(smollm, tokens))
    assert tokenizer.decode(graph.read("tokens")[: len(tokens) + 1]) == "The capital of France is Paris"


def test_seeded_weights_of_the_same_shapes_have_them_on_a_gpu(tmp_path):
    require_gpu()
    reference.write_seeded_checkpoint(tmp_path, reference.SMOLLM2_135M)
    tokens = np.random.default_rng(0).integers(0, 49152, 150)
    graph = model.load(tmp_path, backend="cuda")
    assert graph.optimize()
    logits = logits_of_each(graph, tokens)
    assert_close(logits, reference.logits(tmp_path, tokens))
    assert (logits == logits_of_each(model.load(tmp_path, backend="cuda", optimize=False), tokens)).all()


def test_a_long_prompt_has_them_up_to_the_end_of_the_context(tiny, backend):
    tokens = np.random.default_rng(0).integers(0, 11, 70)
    graph = model.load(tiny, {"context": 70}, backend=backend)
    assert_close(logits_of_each(graph, tokens), reference.logits(tiny, tokens))
    assert len(reply(graph, tokens.tolist())) == 1
    with pytest.raises(ValueError, match="the prompt has 71 tokens, and the context takes 1 to 70"):
        reply(graph, [0] * 71)


def test_the_device_stops_at_the_stop_token_unless_it_is_in_the_prompt(tiny, backend):
    graph = model.load(tiny, {"stop_token": -1, "temperature": 5, "context": 30}, backend=backend)
    endless = reply(graph, [3, 4, 5])
    assert len(endless) == 28
    end = endless.index(4) + 1
    graph.set(stop_token=4, steps=100)
    assert reply(graph, [3, 4, 5]) == endless[:end]
    assert graph.read("position") == [2 + end]


def test_a_second_prompt_reuses_only_what_it_shares_with_the_first(tiny, backend):
    graph = model.load(tiny, {"steps": 1, "stop_token": -1}, backend=backend)
    for prompt, launches in ([1, 2, 3, 4], 4), ([1, 2, 7, 4, 5], 3), ([1, 2], 1):
        before = graph.stats().launches
        expected = reference.logits(tiny, prompt)[-1]
        assert reply(graph, prompt, 1) == [expected.argmax()]
        assert graph.stats().launches - before == launches
        assert_close(graph.read("logits"), expected)


def test_a_live_temperature_draws_from_the_softmax(tiny, backend):
    graph = model.load(tiny, {"steps": 1}, backend=backend)
    draws, logits = 300, reference.logits(tiny, [1])[0]
    for temperature in (0.5, 2):
        counts = np.zeros(len(logits))
        for seed in range(draws):
            graph.set(temperature=temperature, seed=seed)
            counts[reply(graph, [1], 1)] += 1
        shares = np.exp(logits / temperature) / np.exp(logits / temperature).sum()
        assert (np.abs(counts - draws * shares) < 4 * np.sqrt(draws * shares) + 1).all()
    assert graph.stats().instantiations == 1


def test_the_driver_chats_through_the_models_template(chat, smollm, tmp_path):
    """With the real tokenizer, and seeded weights that are quick to run."""
    config = TINY | {"vocab_size": 49152, "hidden_size": 64, "num_attention_heads": 1, "num_hidden_layers": 1}
    reference.write_seeded_checkpoint(tmp_path, config)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (tmp_path / name).symlink_to(smollm / name)
    tokenizer = chat.Chat(smollm, None, None).tokenizer
    prompt = "<|im_start|>system\nObey<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    likeliest = reference.logits(tmp_path, tokenizer.encode(prompt).ids)[-1].argmax()

    options = ["--model", tmp_path, "--system", "Obey", "--max-tokens", "1", "--temperature", "9"]
    command = [sys.executable, "-B", EXAMPLE / "chat.py", *options]
    printed = subprocess.check_output(command, input="/temperature 0\n\nHi\n", text=True)
    assert printed == tokenizer.decode([likeliest]) + "\n"
