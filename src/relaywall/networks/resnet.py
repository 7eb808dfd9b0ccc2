"""The first three stages of ResNet-18 (He et al., 2016), under the names that timm gives them."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn.functional import max_pool2d, relu

from relaywall.core.errors import InputError

FIRST, LAST, STRIDE = 64, 256, 16


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential(*shortcut * (stride > 1))

    def forward(self, features: Tensor) -> Tensor:
        branch = self.bn2(self.conv2(relu(self.bn1(self.conv1(features)))))
        return relu(branch + self.downsample(features))


class ResNetStages(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, FIRST, 7, 2, 3, bias=False), nn.BatchNorm2d(FIRST)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
            for inputs, outputs in ((FIRST, FIRST), (FIRST, 128), (128, LAST))
        )

    def forward(self, pictures: Tensor, beside: Tensor) -> Tensor:
        """`beside` is added to the `FIRST` features, which have a quarter of the pictures' side."""
        features = max_pool2d(relu(self.bn1(self.conv1(pictures))), 3, 2, 1) + beside
        return self.layer3(self.layer2(self.layer1(features)))

    def take_pretrained(self, state: Mapping[str, Tensor]) -> None:
        for key, own in self.state_dict().items():
            if getattr(state.get(key), "shape", None) != own.shape:
                raise InputError(f"The weights are no ResNet-18: '{key}' does not fit.")
            own.copy_(state[key])
