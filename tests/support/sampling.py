"""Logits of many kinds, a float64 reference for sampling, and calls that are checked against it."""

from pathlib import Path

import numpy as np
from devices import CPU, packed

DEFAULTS = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0, "from_probs": False}
KINDS = [
    "zipf", "normal", "flat", "equal", "few", "masked", "ascending", "descending", "special",
    "wide", "offset", "two-levels",
]  # fmt: skip
SLACK = 1e-5
LOGIT_TYPES = ["float16", "bfloat16", "float32"]

# One row each: nothing, each filter alone, short and long top-k under top-p, all, and greedy.
MIXED = {
    "temperature": np.float32([1, 1, 0.7, 1, 2, 0.8, 1.5, 1, 0, 1, 50]),
    "top_k": np.int32([0, 0, 0, 7, 0, 40, 5000, 300, 0, 1500, 0]),
    "top_p": np.float32([1, 0.95, 0.3, 1, 1, 0.9, 0.8, 0.99, 0.5, 1, 0.9]),
    "min_p": np.float32([0, 0, 0, 0, 0.05, 0, 0, 0.01, 0, 0, 0]),
}


def real_logits():
    """distilgpt2's, after four prompts. data/README.md has the source."""
    return np.load(Path(__file__).parents[1] / "data/distilgpt2_logits.npz")["logits"]


def make_logits(kind, shape, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal(shape)
    special = [np.nan, -np.inf, 0.0, -0.0, -3e38, 1e-42]

    def zipf():
        ranks = 1 + rng.random(shape).argsort(-1)
        return 15 - rng.uniform(1.1, 3, (*shape[:-1], 1)) * np.log(ranks) + 0.1 * normal

    makers = {
        "zipf": zipf,
        "normal": lambda: 3 * normal,
        "flat": lambda: normal / 1000,
        "equal": lambda: np.full(shape, 2.5),
        "few": lambda: normal.round(),
        "masked": lambda: np.where(rng.random(shape) < 0.98, -np.inf, normal),
        "ascending": lambda: np.sort(normal),
        "descending": lambda: -np.sort(normal),
        "special": lambda: np.where(rng.random(shape) < 0.5, rng.choice(special, shape), normal),
        "wide": lambda: normal * 10 ** rng.uniform(-30, 2, shape),
        "offset": lambda: 30_000 + normal,
        "two-levels": lambda: np.where(normal > 0, 1 + 2.0**-23, 1),
    }
    with np.errstate(over="ignore"):
        return makers[kind]().astype(dtype)


def weights(row, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0, from_probs=False, slack=0.0):
    """The kept weights of one row. `slack` loosens both shares, or if negative tightens them."""
    temperature, top_p, min_p = (float(np.float32(x)) for x in (temperature, top_p, min_p))
    row = row.astype("float64")
    row = np.where(row > (0 if from_probs else -np.inf), row, -np.inf)
    order, greatest = np.argsort(-row, kind="stable"), row.max()
    if greatest == -np.inf:
        return np.zeros_like(row)
    if temperature <= 0:
        temperature, top_k = 1, 1
    if greatest == np.inf:
        weight = (row == np.inf) * 1.0
    elif from_probs:
        weight = np.maximum(row, 0) / greatest
    else:
        weight = np.exp(np.where(row > -np.inf, row - greatest, 0) / temperature) * (row > -np.inf)
    if top_k > 0:
        weight[order[top_k:]] = 0
    if top_p < 1:
        running = np.cumsum(weight[order])
        weight[order[1 + np.searchsorted(running, (top_p + slack) * running[-1]) :]] = 0
    return np.where(weight >= min(min_p * (1 - slack), 1), weight, 0)


def _arguments(device, options):
    given = [(DEFAULTS | options)[name] for name in DEFAULTS]
    return [device.put(x) if isinstance(x, np.ndarray) else x for x in given]


def bitmask_of(is_allowed):
    """XGrammar's form of a boolean mask. The bits past the row are set, and must not count."""
    spare = [(0, 0)] * (is_allowed.ndim - 1) + [(0, -is_allowed.shape[-1] % 32)]
    bits = np.pad(is_allowed, spare, constant_values=True)
    return np.packbits(bits, -1, "little").view("int32")


def _mask(device, bitmask):
    return () if bitmask is None else (None, device.put(bitmask))


def probabilities(device, logits, skew=0, active=-1, bitmask=None, **options):
    out = device.poisoned(logits.shape, "float32", skew=skew // 2)
    inputs = device.put(logits, skew), *_arguments(device, options), active
    packed("probabilities")(*inputs, out, *_mask(device, bitmask))
    return out.numpy()


def sample(
    device,
    logits,
    uniform=None,
    seed=None,
    offset=0,
    rows=None,
    skew=0,
    active=-1,
    bitmask=None,
    **options,
):
    out = device.poisoned(logits.shape[:-1] if rows is None else rows.shape, "int64")
    draws = [
        device.put(x) if isinstance(x, np.ndarray) else x for x in (uniform, seed, offset, rows)
    ]
    inputs = device.put(logits, skew), *_arguments(device, options), active, *draws
    packed("sample")(*inputs, out, *_mask(device, bitmask))
    return out.numpy()


def check_sampling(device, logits, skew=0, draws=5, **options):
    """Both functions agree with the reference, and to the bit with the CPU."""
    count = len(logits)
    uniform = np.random.default_rng(1).random((count, draws + 2))
    uniform[:, :2] = 0, 1
    rows = np.arange(count)[:, None].repeat(draws + 2, 1)
    probs = probabilities(device, logits, skew, **options)
    tokens = sample(device, logits, uniform, rows=rows, skew=skew, **options)
    if device is not CPU:
        on_cpu = probabilities(CPU, logits, **options)
        np.testing.assert_array_equal(probs.view("uint32"), on_cpu.view("uint32"))
        assert tokens.tolist() == sample(CPU, logits, uniform, rows=rows, **options).tolist()
        # With more samples than rows, none is set aside.
        for own, expected in zip(uniform.T[:4].copy(), tokens.T, strict=False):
            assert sample(device, logits, own, skew=skew, **options).tolist() == expected.tolist()

    for i, row in enumerate(logits):
        own = {k: v[i] if isinstance(v, np.ndarray) else v for k, v in options.items()}
        least, most = (weights(row, **own, slack=slack) for slack in (-SLACK, SLACK))
        if not most.any():
            assert not probs[i].any() and (tokens[i] == -1).all()
            continue
        # Within the slack the cut may fall anywhere, but it must keep a prefix of the order.
        is_kept = probs[i] > 0
        assert is_kept[least > 1e-25].all() and not is_kept[most == 0].any()
        in_order = np.argsort(
            -np.nan_to_num(row.astype("float64"), nan=-np.inf, neginf=-np.inf), kind="stable"
        )
        assert (np.diff(is_kept[in_order][most[in_order] > 1e-25].astype(int)) <= 0).all()
        expected = most * is_kept / most[is_kept].sum()
        np.testing.assert_allclose(probs[i], expected, rtol=1e-4, atol=1e-25)
        through = np.cumsum(expected)[tokens[i]]
        assert is_kept[tokens[i]].all()
        assert (through - expected[tokens[i]] <= uniform[i] + SLACK).all()
        assert (through > uniform[i] - SLACK).all()
