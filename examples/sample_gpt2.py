"""Top-k and top-p sampling from distilgpt2, through ``tvm.get_global_func``.

Needs ``pip install torch transformers``, unless ``--logits`` names a file from an earlier run.
Every sort and top-k is checked, bit for bit, against NumPy's stable sort.
"""

import argparse
from pathlib import Path

import numpy as np
import tvm
import tvm_thrust

MODEL = "distilbert/distilgpt2"
PROMPTS = ["The fastest way to sort a list is", "Once upon a time, a compiler", "My GPU is"]

sort, topk, sum_scan = (
    tvm.get_global_func(f"tvm.contrib.thrust.{name}") for name in ("sort", "topk", "sum_scan")
)
device = tvm.cuda() if tvm_thrust.cuda_available() else tvm.cpu()


def rank(logits: np.ndarray, k: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The k best of each row in descending order, or with no k the whole row."""
    shape = (len(logits), k or logits.shape[1])
    values, indices = (tvm.runtime.empty(shape, dtype, device) for dtype in ("float32", "int64"))
    (topk if k else sort)(tvm.runtime.tensor(logits, device), values, indices, False)

    expected = np.argsort(-logits, kind="stable")[:, :k]
    np.testing.assert_array_equal(indices.numpy(), expected)
    assert values.numpy().tobytes() == np.take_along_axis(logits, expected, 1).tobytes()
    return values.numpy(), indices.numpy()


def sample(logits: np.ndarray, k: int | None, p: float, rng: np.random.Generator) -> np.ndarray:
    """One token for each row, from its k best, cut off where their probability reaches p."""
    values, tokens = rank(logits, k)
    mass = tvm.runtime.empty(values.shape, "float32", device)
    sum_scan(tvm.runtime.tensor(np.exp(values - values[:, :1]), device), mass)
    mass = mass.numpy()
    rows = np.arange(len(logits))
    nucleus = mass[rows, np.argmax(mass >= p * mass[:, -1:], axis=1)]
    draws = rng.random(len(logits)) * nucleus
    return tokens[rows, np.argmax(mass >= draws[:, None], axis=1)]


def generate(length: int, strategies: dict, rng: np.random.Generator) -> np.ndarray:
    """Print a continuation of each prompt by each strategy, and return the last logits of each."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL).requires_grad_(False)
    seen = []
    for name, (k, p) in strategies.items():
        for prompt in PROMPTS:
            tokens = tokenizer.encode(prompt)
            for _ in range(length):
                logits = model(torch.tensor([tokens])).logits[:, -1].numpy()
                tokens.append(sample(logits, k, p, rng).item())
            seen.append(logits)
            print(f"{name}: {tokenizer.decode(tokens)!r}")
    return np.concatenate(seen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=20, help="to add to each prompt")
    parser.add_argument("--logits", type=Path, help="a .npy file: read if it exists, else written")
    options = parser.parse_args()
    strategies, rng = {"top-k": (40, 1.0), "top-p": (None, 0.9)}, np.random.default_rng(0)
    if options.logits and options.logits.exists():
        logits = np.load(options.logits)
    else:
        logits = generate(max(options.tokens, 1), strategies, rng)
        if options.logits:
            np.save(options.logits, logits)
    for name, (k, p) in strategies.items():
        print(f"{name} of {logits.shape} logits on {device}: {sample(logits, k, p, rng)}")
    print("every sort and top-k equalled the stable reference")


if __name__ == "__main__":
    main()
