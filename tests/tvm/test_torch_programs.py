"""Exported PyTorch programs through `tvm_thrust.frontend`, against eager PyTorch."""

import importlib.util
import io

import numpy as np
import pytest
from devices import CUDA
from reference import crowded_boxes, nms

tvm = pytest.importorskip("tvm", reason="needs tvm")
torch = pytest.importorskip("torch", reason="needs torch")

from programs import build_for_cuda, compile_for, machine_for
from torch import nn
from torch.nn import functional as F
from tvm_thrust.frontend import from_exported_program

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
NAN, INF = np.nan, np.inf


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def exported(function, *arrays, dynamic=None):
    """`dynamic` has the dynamic axes of each array."""

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.function = function

        def forward(self, *inputs):
            return self.function(*inputs)

    shapes = dynamic and (tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in dynamic),)
    inputs = tuple(map(torch.from_numpy, arrays))
    return torch.export.export(Model().eval(), inputs, dynamic_shapes=shapes)


class Imported:
    """A function that has been compiled for `device`, and for CUDA in any case."""

    def __init__(self, device, function, *arrays, dynamic=None):
        module = from_exported_program(exported(function, *arrays, dynamic=dynamic))
        executable = build_for_cuda(module, graph=True)
        self.waits = executable.as_text().count("call  vm.builtin.tensor_to_shape")
        self.run = machine_for(
            executable if device is CUDA else compile_for(device, module), device
        )
        self.function = function

    def check(self, *arrays, tolerance=1e-5):
        expected = self.function(*map(torch.from_numpy, arrays))
        for number, (result, y) in enumerate(zip(self.run(*arrays), expected, strict=True)):
            y, error = y.detach().numpy(), tolerance * y.is_floating_point()
            compare = np.testing.assert_allclose if error else np.testing.assert_array_equal
            close = {"rtol": error, "atol": error} if error else {}
            compare(result, y, err_msg=f"result {number}", strict=True, **close)


def check(device, function, *arrays, **options):
    (program := Imported(device, function, *arrays)).check(*arrays, **options)
    return program


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_the_plugins_operators(device, dtype):
    def function(x):
        return (
            *x.sort(dim=0, descending=True, stable=True),
            *(x.argsort(stable=True), x.topk(2, 0, False).values, x.topk(0).indices),
            *(x.cumsum(1), (x > 5).cumsum(0), x.cumsum(0, dtype=x.dtype), x[0, 0].cumsum(0)),
            *((x > 5).nonzero(), (x > 254).nonzero()),
            *x.unique(return_inverse=True, return_counts=True),
            *x[:, :2].unique(return_inverse=True, return_counts=True, dim=0),
            *(x.median(), x.median(1, True).values, x.median(0).values, x.kthvalue(2).values),
        )

    x = np.array([[250, 10, 7, 7], [3, 0, 9, 3], [250, 10, 1, 8]], dtype)
    if dtype == "float32":
        x[1, 2] = NAN
    check(device, function, x, tolerance=0)


def test_nan_and_infinity(device):
    def function(x):
        edges, image = torch.tensor([-1.0, 2.0, 3.0]), x[None]
        return (
            *(x.argmax(1), x.argmin(1), *x.min(1), x.amax(1), x.max(), x.relu(), x.clamp(0, 3)),
            *(torch.bucketize(x, edges), torch.bucketize(x, edges, right=True), x.softmax(1)),
            *(x != x, ~(x > 2), x >= x, x.isfinite(), x.bool(), x * 0, x.maximum(x.flip(1))),
            *F.max_pool2d(image, (1, 2), return_indices=True),
        )

    check(device, function, np.float32([[1, NAN, 2, NAN], [-INF] * 4, [3, INF, -0.0, 3]]))


def test_nan_stays_where_it_is(device):
    def function(x, grid):
        halves = x.bfloat16()
        sampled = F.grid_sample(x[None, None], grid, align_corners=False)
        return sampled, halves.amin(1).float(), halves.amax(1).float()

    check(device, function, np.float32([[NAN, 1], [2, 3]]), np.float32([[[[3, 3], [0.9, 0.8]]]]))


def test_types_widen_and_promote(device):
    def function(i, h):
        return (
            *(i.cumprod(0), i[:2].prod(), i.sum(), i // 3, i // -i, i % -7, i / 2, i * 0.5 + i),
            *(i.div(-3, rounding_mode="trunc"), i > 2.5, 3 ** i.clamp(0, 19), i.add(i, alpha=3)),
            *(h.cumprod(0), h.sum(), h.mean(), h // 0.3, h[None] @ h[:, None], h.double().expm1()),
        )

    inputs = np.int32([2**20, 2**20, -7, 5]), np.full(3000, 1.001, "float16")
    program = check(device, function, *inputs, tolerance=1e-2)
    with pytest.raises(ValueError, match="floor_divide"):
        program.run(inputs[0] * 0, inputs[1])


def test_indices_wrap_or_raise(device):
    def function(x, i, j):
        return x[i], x[:, i % 3], x[i[:, None], j], F.embedding(j, x), x.gather(0, j[None]), x[-1]

    x, i, j = normal(5, 3), np.int64([-5, 4, -1]), np.int64([2, 0])
    program = check(device, function, x, i, j)
    assert program.waits == 1
    for bad, name in (((i - 1, j), "index"), ((i, j + 2**40), "index"), ((i, j - 1), "embedding")):
        with pytest.raises(IndexError, match=f"aten::{name}.*out of bounds"):
            program.run(x, *bad)


def test_indices_that_are_known_to_fit_need_no_wait(device):
    def function(x):
        order = x[:, 0].argsort()
        padded = F.pad(x[None], (1, 1), "reflect")
        return x[order[:2]], x.gather(1, x.argmax(1, True)), x[[0, -1]], padded, x.where(x > 0, 0)

    assert check(device, function, normal(5, 3)).waits == 0


def test_writes_at_indices(device):
    def function(x, i):
        written, masked, rows = x.clone(), x.clone(), i[:, None].expand(-1, 3) % 5
        written[i[:2], 1:] = x[:2, :2]
        written[::2, 0] = 7
        masked[x > 0] = 0
        masked[x[:, 0] < 0] *= 2
        return (
            *(written, masked, x.index_put((i,), x[:4], True), x.masked_scatter(x > 0, x)),
            *(x.scatter(0, rows, 1.5), x.scatter_reduce(0, rows, x, "amax", include_self=False)),
        )

    program = check(device, function, normal(5, 3), np.int64([-1, 0, 4, 4]))
    with pytest.raises(IndexError, match="index_put"):
        program.run(normal(5, 3), np.int64([5, 0, 0, 0]))


def test_sizes_that_depend_on_the_data(device):
    def function(x, least):
        kept = x[x[:, 0] > least]
        best, found = kept[:, 1].topk(torch.sym_min(kept.shape[0], 2)), (x > least).nonzero()
        return (
            *(kept, x[x > least], best.values, best.indices // 2, kept[best.indices] @ x.T),
            *(kept[:3].sigmoid(), torch.cat([x.new_empty(0), kept, x]), kept.cumprod(0)),
            *(found.sum(), found.prod(), found.float().mean(), found.any(), found.all(0)),
            x.new_zeros(kept.shape[0] + 1) + least.item(),
        )

    x = normal(6, 3)
    program = Imported(device, function, x, np.array(0, "float32"))
    for least in (-9, 9, np.sort(x[:, 0])[-2], 0):
        program.check(x, np.array(least, "float32"))


def test_a_convolutional_network_on_images_of_any_size(device):
    torch.manual_seed(0)
    stem = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.SiLU(), nn.GroupNorm(2, 4))
    up = nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, groups=2)

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.up = stem, up

        def forward(self, image):
            x = self.stem(image)
            return (
                *(self.up(x), F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 1, 1, False, False)),
                *(F.adaptive_avg_pool2d(x, 1), F.interpolate(x, image.shape[2:])),
                F.interpolate(x, scale_factor=1.3, mode="bilinear"),
                F.interpolate(x, (3, 4), mode="bicubic", antialias=True),
            )

    program = Imported(device, Network(), normal(2, 3, 20, 18), dynamic=[(0, 2, 3)])
    for shape in ((2, 3, 20, 18), (1, 3, 15, 26)):
        program.check(normal(*shape), tolerance=1e-4)


def test_a_language_model_on_prompts_of_any_length(device):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.norm, self.heads = nn.Embedding(50, 8), nn.RMSNorm(8), nn.Linear(8, 24)

        def forward(self, tokens):
            angles = torch.arange(tokens.shape[1])[:, None] * 0.1 ** torch.arange(8)
            x = self.norm(self.words(tokens) * angles.cos())
            q, k, v = self.heads(x).unflatten(2, (3, 2, 4)).permute(2, 0, 3, 1, 4)
            x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(
                2
            )
            logits = F.layer_norm(F.gelu(x) + 100, [8])[:, -1] @ self.words.weight.T
            ranked, order = logits.sort(descending=True)
            dropped = ranked.softmax(-1).cumsum(-1) > 0.9
            return logits.masked_fill(dropped.scatter(1, order, dropped), -INF), logits.argmax(-1)

    torch.manual_seed(0)
    tokens = np.random.default_rng(0).integers(50, size=(2, 9))
    program = Imported(device, Model(), tokens[:, :5].copy(), dynamic=[(1,)])
    assert program.waits == 1
    for length in (9, 1):
        program.check(tokens[:, :length].copy(), tolerance=1e-3)


def test_branches_and_assertions(device):
    def function(x, i):
        torch._assert_async(i.sum() < 9, "too much")
        n = x.shape[0]
        return (torch.cond(x.sum() > 0, lambda x: x[i] * n, lambda x: x[:2] - 1, [x]),)

    x, i = np.float32([1, 2, 3, 4]), np.int64([-1, 0])
    program = Imported(device, function, x, i, dynamic=[(0,), ()])
    for sign in (1, -1):
        program.check(sign * x[:3], i)
    with pytest.raises(RuntimeError, match="too much"):
        program.run(-x, i + 9)
    with pytest.raises(IndexError):
        program.run(x, i - 9)


def test_a_size_that_the_graph_does_not_hold_for_raises(device):
    def function(x):
        return (x + 1 if len(x.shape) and x.shape[0] > 4 and x.shape[0] % 3 != 1 else x,)

    program = Imported(device, function, normal(6), dynamic=[(0,)])
    program.check(normal(8))
    for size in (3, 7):
        with pytest.raises(ValueError, match="exported"):
            program.run(normal(size))
    torch.export.save(exported(function, normal(6), dynamic=[(0,)]), saved := io.BytesIO())
    loaded = machine_for(
        compile_for(device, from_exported_program(torch.export.load(saved))), device
    )
    loaded(normal(8))
    with pytest.raises(ValueError, match="exported"):
        loaded(normal(7))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x.inverse(), "linalg_(inv_ex|check_errors).*not supported"),
        (lambda x: x.matrix_exp(), "matrix_exp.*not supported"),
        (lambda x: x + torch.randn_like(x), "randn_like.*random"),
        (lambda x: x.add_(1) * 2, "writes to 'inputs_0'"),
    ],
)
def test_what_cannot_be_imported_is_named(function, words):
    with pytest.raises(tvm.error.OpNotImplemented, match=words):
        from_exported_program(exported(function, normal(2, 2)))


def test_the_arguments_of_tvms_importer(device):
    def negated(node, importer):
        return importer.block_builder.emit(tvm.relax.op.negative(importer.env[node.args[0]]))

    x, model = normal(2, 3), nn.Sequential(nn.Linear(3, 4), nn.SiLU())
    module = from_exported_program(
        exported(model, x),
        keep_params_as_input=True,
        unwrap_unit_return_tuple=True,
        custom_convert_map={"silu.default": negated},
        run_ep_decomposition=False,
    )
    module, parameters = tvm.relax.frontend.detach_params(module)
    weight, bias = (parameter.numpy() for parameter in parameters["main"])
    result = machine_for(compile_for(device, module), device)(x, weight, bias)
    np.testing.assert_allclose(result, -(x @ weight.T + bias), atol=1e-6)


def torchvision_operators():
    """Exporting needs only their schemas."""
    if importlib.util.find_spec("torchvision"):
        importlib.import_module("torchvision")
    schemas = {
        "nms": "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor",
        "roi_align": "(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, "
        "SymInt pooled_width, int sampling_ratio, bool aligned) -> Tensor",
    }
    fakes = {
        "nms": lambda x, *_: x.new_empty(torch.library.get_ctx().new_dynamic_size()).long(),
        "roi_align": lambda x, rois, _, *sizes: x.new_empty(rois.shape[0], x.shape[1], *sizes[:2]),
    }
    for name, schema in schemas.items():
        if not hasattr(torch.ops.torchvision, name):
            torch.library.define(f"torchvision::{name}", schema)
            torch.library.register_fake(f"torchvision::{name}", fakes[name])
    return torch.ops.torchvision


def test_torchvisions_nms_and_roi_align(device):
    operators = torchvision_operators()

    def function(boxes, scores, image):
        kept = operators.nms(boxes, scores, 0.5)
        rois = F.pad(boxes[kept], (1, 0))
        return kept, *(operators.roi_align(image, rois, 0.25, 1, 1, 2, on) for on in (True, False))

    boxes, scores = crowded_boxes(300, 20), np.linspace(-1, 1, 300, dtype="float32")
    boxes += 8 - boxes.min()
    # Each pixel holds its own coordinates, so the mean of a box is its centre.
    image = np.indices([int(boxes.max()) // 4 + 4] * 2, "float32")[None, ::-1].copy()
    kept, aligned, plain = Imported(device, function, boxes, scores, image).run(
        boxes, scores, image
    )
    np.testing.assert_array_equal(kept, nms(boxes, scores, 0.5))
    corners = boxes[kept].reshape(-1, 2, 2) / 4
    np.testing.assert_allclose(aligned[..., 0, 0], corners.mean(1) - 0.5, atol=1e-3)
    sizes = np.maximum(corners[:, 1] - corners[:, 0], 1)
    np.testing.assert_allclose(plain[..., 0, 0], corners[:, 0] + sizes / 2, atol=1e-3)


@pytest.mark.needs("expecttest")
def test_some_of_pytorchs_own_samples(device):
    """`scripts/check-release opinfo` runs those of all the operators."""
    import opinfo

    names = ["index_put", "slice_scatter", "var", "remainder", "nn.functional.adaptive_avg_pool2d"]
    samples = [sample for name in names for sample in list(opinfo.samples_of(name))[::2]]
    assert opinfo.verdicts(samples, device) == [["right", ""]] * len(samples)
