"""Generates text from distilgpt2 with ``tvm_thrust.sample``.

Needs ``pip install torch transformers``, unless ``--logits`` names a file from an earlier run.
Every token is checked against a sampler built on NumPy's stable sort.
"""

import argparse
from pathlib import Path

import numpy as np
import tvm
import tvm_thrust

MODEL = "distilbert/distilgpt2"
PROMPTS = ["The fastest way to sort a list is", "Once upon a time, a compiler", "My GPU is"]

# One request for each prompt. They share a batch, each with options and a seed of its own.
REQUESTS = {
    "temperature": [0.8, 1.0, 0.7],
    "top_k": [40, 0, 0],
    "top_p": [1.0, 0.9, 1.0],
    "min_p": [0.0, 0.0, 0.05],
}
SEEDS = [11, 22, 33]

device = tvm.cuda() if tvm_thrust.cuda_available() else tvm.cpu()


def kept_by_sorting(
    logits: np.ndarray, temperature: float, top_k: int, top_p: float, min_p: float
) -> np.ndarray:
    order = np.argsort(-logits, kind="stable")[: top_k or None]
    weights = np.exp((logits[order] - logits.max()).astype("float64") / temperature)
    through = np.cumsum(weights)
    return order[(through - weights < top_p * through[-1]) & (weights >= min_p)]


def next_tokens(logits: np.ndarray, step: int) -> np.ndarray:
    options = {name: np.resize(values, len(logits)) for name, values in REQUESTS.items()}
    seeds = np.resize(SEEDS, len(logits))
    batch = tvm.runtime.tensor(logits, device)
    tokens = tvm_thrust.sample(batch, seed=seeds, offset=step, **options).numpy()
    for token, *request in zip(tokens, logits, *options.values(), strict=True):
        assert token in kept_by_sorting(*request)
    return tokens


def generate(length: int) -> np.ndarray:
    """Print a continuation of each prompt, and return the last logits."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL).requires_grad_(False)
    texts = [tokenizer.encode(prompt) for prompt in PROMPTS]
    for step in range(length):
        logits = np.stack([model(torch.tensor([text])).logits[0, -1].numpy() for text in texts])
        for text, token in zip(texts, next_tokens(logits, step), strict=True):
            text.append(int(token))
    for text in texts:
        print(repr(tokenizer.decode(text)))
    return logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=20, help="to add to each prompt")
    parser.add_argument("--logits", type=Path, help="a .npy file: read if it exists, else written")
    options = parser.parse_args()
    if options.logits and options.logits.exists():
        logits = np.load(options.logits)
    else:
        logits = generate(max(options.tokens, 1))
        if options.logits:
            np.save(options.logits, logits)
    print(f"tokens from {logits.shape} logits on {device}: {next_tokens(logits, 0)}")
    print("every token is one that the sort-based reference keeps")


if __name__ == "__main__":
    main()
