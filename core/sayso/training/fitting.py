"""What the networks' recipes share: a layer, the optimisation loop and the export to ONNX."""

import copy
import logging
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from sayso.features.spectra import BANDS
from sayso.schemas.arrays import Floats

log = logging.getLogger(__name__)
Pair = tuple[int, int]


class Conv(nn.Module):
    """Convolution over (time, frequency), then batch normalisation. The weight is a matrix, as Muon needs."""

    def __init__(self, inputs: int, outputs: int, size: Pair, stride: Pair = (1, 1)) -> None:
        super().__init__()
        self.size, self.stride = size, stride
        self.padding = (size[0] // 2, size[1] // 2)
        fan_in = inputs * size[0] * size[1]
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03)

    @property
    def kernel(self) -> Tensor:
        return self.matrix.view(len(self.matrix), *self.size, -1).permute(0, 3, 1, 2)

    def forward(self, maps: Tensor) -> Tensor:
        normalised: Tensor = self.norm(nn.functional.conv2d(maps, self.kernel, None, self.stride, self.padding))
        return normalised

    def folded(self) -> nn.Conv2d:
        """The same layer for inference, as one convolution."""
        plain = nn.Conv2d(self.kernel.shape[1], len(self.kernel), self.size, self.stride, self.padding, bias=False)
        plain.weight.data = self.kernel.detach().contiguous()
        return nn.utils.fuse_conv_bn_eval(plain.eval(), self.norm.eval())


class Residual(nn.Module):
    def __init__(self, width: int, size: Pair, depth: int) -> None:
        super().__init__()
        hidden = [layer for _ in range(depth - 1) for layer in (Conv(width, width, size), nn.ReLU(inplace=True))]
        self.branch = nn.Sequential(*hidden, Conv(width, width, size))

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu_(maps + self.branch(maps))


class FoldBands(nn.Module):
    """(batch, channels, time, bands) becomes (batch, bands * channels, 1, time), which the CPU kernels favour."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(2)[:, None].permute(0, 3, 1, 2)


def optimise(
    model: nn.Module, losses: Callable[[float], dict[str, Tensor]], steps: int, rate: float, decay: float
) -> None:
    """Minimise the sum of `losses(progress)`: Muon on the `Conv` matrices, AdamW on the rest."""
    named = dict(model.named_parameters())
    matrices = [named.pop(name) for name in list(named) if name.endswith("matrix")]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(named.values(), rate, weight_decay=0, fused=True)]
    if matrices:
        optimisers.append(torch.optim.Muon(matrices, rate, decay, ns_steps=4, adjust_lr_fn="match_rms_adamw"))
    recent: dict[str, float] = defaultdict(float)
    model.train()
    for step in range(steps):
        progress = step / steps
        parts = losses(progress)
        torch.autograd.backward(list(parts.values()))
        nn.utils.clip_grad_norm_(named.values(), 5)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 100, 1, (1 - progress) / 0.7)
            optimiser.step()
            optimiser.zero_grad()
        for name, loss in parts.items():
            recent[name] += loss.item() / 200
        if step % 200 == 199:
            log.info("step %d of %d: %s", step + 1, steps, {name: round(loss, 4) for name, loss in recent.items()})
            recent.clear()
    model.eval()


def export(model: nn.Module, examples: Iterable[Floats], path: Path) -> None:
    """Write an int8 ONNX model of `planes` (1, 3, time, BANDS); `examples` set the activations' ranges."""
    model = copy.deepcopy(model)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Conv):
            model.set_submodule(name, layer.folded())
    feeds = ({"planes": planes[None]} for planes in examples)

    class Examples(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, Floats] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as scratch:
        exact = Path(scratch) / "exact.onnx"
        example, shapes = torch.zeros(1, 3, 200, BANDS), ({2: "time"},)
        torch.onnx.export(model.eval(), (example,), exact, input_names=["planes"], dynamic_shapes=shapes, verbose=False)
        # Seven-bit weights cannot overflow on processors without VNNI, so every machine gives the same numbers.
        quantization.quantize_static(
            exact,
            path,
            Examples(),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},
        )
    saved = onnx.load(path)
    graph = saved.graph
    parts: list[Any] = [saved, graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]  # the exporter's stack traces, which name folders on the training machine
    onnx.save(saved, path)
