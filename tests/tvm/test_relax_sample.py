"""Sampling in compiled programs: our operators, Relax's own, and MLC-LLM's functions."""

import numpy as np
import pytest
import tvm_thrust
from devices import CUDA
from reference import assert_same_bits
from sampling import make_logits, real_logits

tvm = pytest.importorskip("tvm", reason="needs TVM")
from programs import calls_in, compile_for, program, target_for
from tvm import relax
from tvm.relax import op
from tvm.relax.frontend import nn
from tvm_thrust.relax import ReplaceMLCSampler, probabilities, sample

TOP_P = np.float32([0.9, 0.5, 1, 0.99])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_operators_in_a_block_builder(compiled, dtype, dynamic):
    def body(library, logits, top_p, offset, rows):
        return (
            library.sample(logits, seed=2**64 - 1, offset=offset, top_k=50, top_p=top_p),
            library.sample(logits, 0.25, temperature=0.5, rows=rows, index_dtype="int32"),
            library.probabilities(logits, top_p=top_p, min_p=0.01),
        )

    arrays = [real_logits().astype(dtype), TOP_P, np.array(0), np.int32([3, 3, 0])]
    module = program(lambda _, *xs: body(tvm_thrust.relax, *xs), *arrays, dynamic=dynamic)
    run = compiled(module, ["sample", "sample", "probabilities"])
    for step in range(3):
        arrays[2] = np.array(step)
        for found, expected in zip(run(*arrays), body(tvm_thrust, *arrays), strict=True):
            assert_same_bits(found, expected)


def test_operators_in_an_nn_module(compiled):
    class Head(nn.Module):
        def main(self, logits, top_p, uniform):
            probs = probabilities(logits * 2, top_p=top_p)
            return sample(probs, uniform, from_probs=True) + 1

    option = nn.spec.Tensor(["batch"], "float32")
    spec = {"logits": nn.spec.Tensor(["batch", 300], "float32"), "top_p": option, "uniform": option}
    module, _ = Head().export_tvm({"main": spec})
    logits, uniform = make_logits("normal", (4, 300)), np.float32([0.1, 0.4, 0.6, 0.9])
    tokens = compiled(module, ["probabilities", "sample"])(logits, TOP_P, uniform)
    assert_same_bits(tokens, tvm_thrust.sample(logits, uniform, temperature=0.5, top_p=TOP_P) + 1)


def test_misused_operators():
    x = np.zeros((2, 5), "float32")
    with pytest.raises(RuntimeError, match="no function is being built"):
        sample(relax.const(x), 0.5)
    with pytest.raises(ValueError, match="Relax has no generator"):
        program(lambda _, x: sample(x), x)
    with pytest.raises(TypeError, match="expected float16 or bfloat16 or float32"):
        program(lambda _, x: probabilities(x), x.astype("int32"))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dtype", ["int32", "int64", "uint16"])
def test_multinomial_from_uniform(compiled, dtype, dynamic):
    probs = np.float32([[0.5, 0.4, 0], [0.1, 0.6, 0.3]])
    arrays = probs, np.float32([[0.95], [0.05], [0.5], [0.8]]), np.int64([[0], [1], [1], [1]])
    module = program(
        lambda _, *xs: op.multinomial_from_uniform(*xs, dtype), *arrays, dynamic=dynamic
    )
    assert_same_bits(compiled(module, ["sample"])(*arrays), np.array([[1], [0], [1], [2]], dtype))
    assert calls_in(compile_for(CUDA, module, thrust=False)) == []
    assert calls_in(compile_for(CUDA, module, thrust=False, relax_pipeline="thrust")) == ["sample"]


@pytest.mark.parametrize("dtype", ["int64", "uint8"])
def test_multinomial_from_uniform_keeps_an_index_in_range(compiled, dtype):
    probs = np.float32([[0, 0, 0], [0, 0, 1]])
    arrays = probs, np.full((4, 1), 0.5, "float32"), np.int64([[0], [1], [2], [-1]])
    module = program(lambda _, *xs: op.multinomial_from_uniform(*xs, dtype), *arrays)
    tokens = compiled(module, ["sample"])(*arrays).ravel().tolist()
    assert tokens[:2] == [0, 2] and set(tokens) <= {0, 1, 2}


def test_multinomial_from_uniform_into_too_narrow_a_type():
    arrays = np.ones((1, 129), "float32"), np.float32([[0.5]]), np.int64([[0]])
    module = program(lambda _, *xs: op.multinomial_from_uniform(*xs, "int8"), *arrays)
    with pytest.raises(ValueError, match="int8 cannot index"):
        compile_for(CUDA, module)


SOFTMAX, RENORMALIZE = "softmax_with_temperature", "renormalize_by_top_p"


def like_mlc(dtype="float32"):
    """MLC's names and signatures, with bodies that return their first argument."""
    builder = relax.BlockBuilder()
    for name in (SOFTMAX, RENORMALIZE):
        batch, size = (tvm.tirx.Var(name, "int64") for name in ("batch_size", "vocab_size"))
        shapes = [[batch, size], [batch], [batch, 3]]
        shapes = [[batch, 1, size], [batch]] if name == SOFTMAX else shapes
        parameters = [relax.Var(f"x{i}", relax.TensorType(s, dtype)) for i, s in enumerate(shapes)]
        with builder.function(name, parameters, {"tir_var_upper_bound": {"batch_size": 8}}):
            builder.emit_func_output(parameters[0])
    return builder.get()


def test_mlc_functions_are_replaced(device):
    executable = compile_for(device, ReplaceMLCSampler(50_000)(like_mlc()))
    assert calls_in(executable) == ["probabilities"] * 2
    place = tvm.device(device.name)
    machine = relax.VirtualMachine(executable, place)

    def call(name, *arrays):
        return machine[name](*(tvm.runtime.tensor(array, place) for array in arrays)).numpy()

    logits, temperature = real_logits(), np.float32([1, 0.7, 0, 2])
    probs = call(SOFTMAX, logits[:, None], temperature)[:, 0]
    expected = tvm_thrust.probabilities(logits[:, :50_000], temperature=temperature)
    assert_same_bits(probs, np.pad(expected, [(0, 0), (0, 257)]))
    kept = call(RENORMALIZE, probs, TOP_P, np.zeros((4, 3), "float32"))
    assert_same_bits(kept, tvm_thrust.probabilities(probs, top_p=TOP_P, from_probs=True))


def like_mlcs_logprobs(without=""):
    builder = relax.BlockBuilder()
    for name, kinds in {
        "argsort_probs": ["probs"],
        "sample_with_top_p": ["probs", "order", "uniform", "samples", "top_p"],
        "sampler_take_probs": ["probs", "order", "samples", "samples", "places"],
    }.items():
        batch, size, samples, places = (tvm.tirx.Var(name, "int64") for name in "bvsp")
        types = {
            "probs": ([batch, size], "float32"),
            "order": ([batch, size], "int32"),
            "uniform": ([samples], "float32"),
            "samples": ([samples], "int32"),
            "top_p": ([batch], "float32"),
            "places": ([places], "int32"),
        }
        parameters = [relax.Var(kind, relax.TensorType(*types[kind])) for kind in kinds]
        if name != without:
            with builder.function(name, parameters):
                builder.emit_func_output(parameters[0])
    module = builder.get()
    module.update(like_mlc())
    return module


@pytest.mark.parametrize("size", [7, 50_257])
def test_mlcs_logprobs_take_no_sort(device, size):
    """The calls are those of its engine."""
    executable = compile_for(device, ReplaceMLCSampler()(like_mlcs_logprobs()))
    assert not any("sort" in name for name in calls_in(executable))
    place = tvm.device(device.name)
    machine = relax.VirtualMachine(executable, place)
    probs = tvm_thrust.probabilities(real_logits()[:, :size])
    rows, uniform = np.int32([3, 0, 0]), np.float32([0.1, 0.5, 0.99])
    order = np.argsort(-probs, kind="stable")

    def put(*arrays):
        return [tvm.runtime.tensor(array, place) for array in arrays]

    passed = machine["argsort_probs"](*put(probs))
    tokens = machine["sample_with_top_p"](*passed, *put(uniform, rows, TOP_P))
    expected = tvm_thrust.sample(probs, top_p=TOP_P, from_probs=True, uniform=uniform, rows=rows)
    assert tokens.numpy().tolist() == expected.tolist()
    for counts in ([min(size, 20), 0, 2], [0, 0, 0]):
        row, rank = rows.repeat(counts), np.concatenate([np.arange(n) for n in counts])
        arguments = *put(probs), passed[1], *put(rows), tokens, *put(np.int32(row * size + rank))
        np.testing.assert_equal(
            [each.numpy() for each in machine["sampler_take_probs"](*arguments)],
            [probs[rows, expected], probs[row, order[row, rank]], order[row, rank]],
        )


def test_mlcs_token_for_a_row_without_weight_is_one_that_it_can_index_by(device):
    place = tvm.device(device.name)
    executable = compile_for(device, ReplaceMLCSampler()(like_mlcs_logprobs()))
    machine = relax.VirtualMachine(executable, place)
    probs = np.float32([[0, 0, 0], [np.nan] * 3, [0, 0, 1]])
    given = probs, np.float32([0.5] * 3), np.int32([0, 1, 2]), np.float32([0.9] * 3)
    probs, *rest = (tvm.runtime.tensor(array, place) for array in given)
    tokens = machine["sample_with_top_p"](*machine["argsort_probs"](probs), *rest)
    assert tokens.numpy().tolist() == [0, 0, 2]


def test_mlcs_sort_stays_if_one_of_its_readers_is_unknown():
    with pytest.warns(UserWarning, match="sampler_take_probs is missing"):
        module = ReplaceMLCSampler()(like_mlcs_logprobs(without="sampler_take_probs"))
    assert "thrust" not in module["argsort_probs"].script() + module["sample_with_top_p"].script()


def replaced_in(module):
    return {name for name in (SOFTMAX, RENORMALIZE) if "thrust" in module[name].script()}


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("", set()), ("0", set()), ("1", {RENORMALIZE}), ("50000", {RENORMALIZE, SOFTMAX})],
)
def test_the_variable_acts_inside_an_unmodified_pipeline(monkeypatch, setting, expected):
    monkeypatch.setenv("TVM_THRUST_MLC", setting)
    with target_for(CUDA):
        module = relax.backend.DispatchSampling()(like_mlc())
    assert replaced_in(module) == expected
    assert module[RENORMALIZE].attrs["tir_var_upper_bound"]["batch_size"] == 8


def test_unexpected_functions_are_left_with_a_warning():
    with pytest.warns(UserWarning, match="not float32 tensors") as warned:
        assert replaced_in(ReplaceMLCSampler(9)(like_mlc("float16"))) == set()
    assert len(warned) == 2
    with pytest.warns(UserWarning, match="there is none"):
        ReplaceMLCSampler()(tvm.IRModule())

    module, x = like_mlc(), tvm.te.placeholder((16,), "float32")
    masked = tvm.te.compute((16,), lambda i: tvm.tirx.Select(i < 12, x[i], -1.0))
    module["chunk_lse"] = tvm.te.create_prim_func([x, masked])
    with pytest.warns(UserWarning, match="size is 12, not 9"):
        assert replaced_in(ReplaceMLCSampler(9)(module)) == {RENORMALIZE}
    assert replaced_in(ReplaceMLCSampler(12)(module)) == {RENORMALIZE, SOFTMAX}
