"""`bitmask` against XGrammar, whose form it is."""

import itertools
import json
import string

import pytest
import tvm_thrust

pytestmark = pytest.mark.needs("torch", "xgrammar")

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 12},
        "age": {"type": "integer", "minimum": 0, "maximum": 150},
        "roles": {"type": "array", "items": {"enum": ["admin", "guest"]}, "maxItems": 2},
    },
    "required": ["name", "age", "roles"],
}
LETTERS = string.printable[:95]
VOCABULARY = ["<end>", *LETTERS, *map("".join, itertools.product(LETTERS, LETTERS))]


def test_a_batch_follows_a_json_schema(device):
    import torch
    import xgrammar

    tokenizer = xgrammar.TokenizerInfo(VOCABULARY, stop_token_ids=[0])
    grammar = xgrammar.GrammarCompiler(tokenizer).compile_json_schema(SCHEMA, any_whitespace=False)
    matchers = [xgrammar.GrammarMatcher(grammar) for _ in range(4)]
    bitmask, texts = xgrammar.allocate_token_bitmask(4, len(VOCABULARY)), [""] * 4
    torch.manual_seed(0)
    while going := [row for row, matcher in enumerate(matchers) if not matcher.is_terminated()]:
        for row in going:
            matchers[row].fill_next_token_bitmask(bitmask, row)
        logits = 3 * torch.randn(4, len(VOCABULARY))
        xgrammar.apply_token_bitmask_inplace(masked := logits.clone(), bitmask)

        def step(logits, **options):
            options |= {"top_k": 500, "top_p": 0.9}
            tokens = tvm_thrust.sample(logits, uniform=0.7, **options)
            scores = tvm_thrust.logprobs(logits, tokens, 5, **options)
            return [x.cpu() for x in (tokens, tvm_thrust.probabilities(logits, **options), *scores)]

        ours = step(logits.to(device.name), bitmask=bitmask.to(device.name))
        torch.testing.assert_close(ours, step(masked), rtol=0, atol=0)
        for row in going:
            token = int(ours[0][row])
            assert matchers[row].accept_token(token)
            texts[row] += VOCABULARY[token] if token else ""
    assert all(list(json.loads(text)) == SCHEMA["required"] for text in texts)
