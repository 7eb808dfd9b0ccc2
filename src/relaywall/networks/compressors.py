"""MobileNetV2 and ResNet-50, adapted to give latents.

Both keep their last map whole, since its mean would lose where the light fell, and have one
stride fewer than for photographs.
"""

import itertools
import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from relaywall.core.errors import InputError

COMPRESSORS = ("mobilenet_v2", "resnet50")
# Expansion, channels, repeats and stride (Sandler et al., 2018).
_MOBILENET = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 1),
    (6, 320, 1, 1),
)
# Inner channels, repeats and stride (He et al., 2016).
_RESNET = ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2))
_STRIDE, _LAST_CHANNELS = 16, 128


class _InFloats(nn.Conv2d):
    """A strided depthwise convolution is twenty times slower in bfloat16 on a CPU."""

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


def _unit(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    stride: int = 1,
    groups: int = 1,
    active: bool = True,
) -> nn.Sequential:
    convolution = (_InFloats if stride > 1 and groups > 1 else nn.Conv2d)(
        inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *[nn.ReLU6()] * active)


class _Sum(nn.Module):
    """A branch, which starts at zero, added to a shortcut."""

    def __init__(self, branch: nn.Sequential, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut = branch, shortcut
        nn.init.zeros_(
            [each for each in branch.modules() if isinstance(each, nn.BatchNorm2d)][-1].weight
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.branch(features) + self.shortcut(features)


def _mobilenet(channels: int, multiplier: float) -> tuple[list[nn.Module], int]:
    width = 32
    layers: list[nn.Module] = [_unit(channels, width, 3, 2)]
    for expansion, full, repeats, first_stride in _MOBILENET:
        outputs = max(16, 8 * round(full * multiplier / 8))
        for stride in [first_stride] + [1] * (repeats - 1):
            inner = width * expansion
            block = nn.Sequential(
                *[_unit(width, inner)] * (expansion > 1),
                _unit(inner, inner, 3, stride, inner),
                _unit(inner, outputs, active=False),
            )
            layers.append(_Sum(block, nn.Identity()) if stride == 1 and width == outputs else block)
            width = outputs
    return layers, width


def _resnet(channels: int, multiplier: float) -> tuple[list[nn.Module], int]:
    width = 64
    layers: list[nn.Module] = [_unit(channels, width, 7, 2)]
    for full, repeats, first_stride in _RESNET:
        inner = max(8, 8 * round(full * multiplier / 8))
        for stride in [first_stride] + [1] * (repeats - 1):
            block = nn.Sequential(
                _unit(width, inner),
                _unit(inner, inner, 3, stride),
                _unit(inner, 4 * inner, active=False),
            )
            same = stride == 1 and width == 4 * inner
            shortcut = nn.Identity() if same else _unit(width, 4 * inner, 1, stride, active=False)
            layers += [_Sum(block, shortcut), nn.ReLU()]
            width = 4 * inner
    return layers, width


class Compressor(nn.Module):
    """From (batch, *shape) maps to latents. `multiplier` scales the channels."""

    def __init__(
        self, kind: str, multiplier: float, shape: tuple[int, int, int], latents: int
    ) -> None:
        super().__init__()
        layers, width = (_mobilenet if kind == COMPRESSORS[0] else _resnet)(shape[0], multiplier)
        self.body = nn.Sequential(*layers, _unit(width, _LAST_CHANNELS), nn.Flatten())
        self.last = nn.Linear(
            _LAST_CHANNELS * math.prod(math.ceil(each / _STRIDE) for each in shape[1:]), latents
        )

    def forward(self, maps: Tensor) -> Tensor:
        return 0.3 * self.last(self.body(maps)).float()

    def take_resnet50(self, state: Mapping[str, Tensor]) -> None:
        """Start from an ImageNet ResNet-50 with torchvision's names, as timm's has them.

        Its first layer goes to the first three maps, and the other maps start unheard.
        """
        names = [("conv1", "bn1")]
        for layer, (_, repeats, _) in enumerate(_RESNET, 1):
            for index in range(repeats):
                pairs = [(f"conv{k}", f"bn{k}") for k in (1, 2, 3)]
                pairs += [("downsample.0", "downsample.1")] * (index == 0)
                names += [
                    (f"layer{layer}.{index}.{a}", f"layer{layer}.{index}.{b}") for a, b in pairs
                ]
        layers = [each for each in self.modules() if isinstance(each, nn.Conv2d | nn.BatchNorm2d)]
        for name, module in zip(itertools.chain(*names), layers, strict=False):
            for key, own in module.state_dict().items():
                target = own.zero_()[:, :3] if name == "conv1" else own
                if getattr(state.get(f"{name}.{key}"), "shape", None) != target.shape:
                    raise InputError(f"The weights are no ResNet-50: '{name}.{key}' does not fit.")
                target.copy_(state[f"{name}.{key}"])
