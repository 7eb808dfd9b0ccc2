"""Classification and 2.5-D detection on the learned features (supplement, section 6)."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from relaywall.core.errors import InputError
from relaywall.core.grid import Grid
from relaywall.core.options import option
from relaywall.networks.classical_pictures import classical_view
from relaywall.networks.frame import Frame
from relaywall.networks.lfe import LFEDesign, LFENetwork
from relaywall.networks.network import SLOPE, Network, Residual, with_places
from relaywall.networks.pictures import FrameNetwork, Pictures
from relaywall.networks.region import REACH, SIDE, Region, region_of_interest, window_of
from relaywall.networks.visibility import visible

END_TO_END, TRUE_IMAGE = "end_to_end", "true_image"
BASELINES = ("sequential_fk", "sequential_lfe", TRUE_IMAGE)
WINDOW = round(SIDE / REACH)
USUAL_PLACE = (-0.6, -0.6, 0.6, 0.6, 0)
_WIDTHS = (32, 64, 96, 512)


@dataclass(frozen=True, kw_only=True)
class RecognizerDesign(LFEDesign):
    classes: tuple[str, ...] = option("names", "The classes; by default the scenes'.", ())
    baselines: bool = option("switch", "Also heads on f-k, LFE and true pictures.", False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.colour or self.stride > 1 or (self.baselines and self.scan != "confocal"):
            raise InputError("The recognizer is grey, of stride 1, and its baselines are confocal.")


class Head(nn.Module):
    """Four convolutions of stride 2 and a mean, then five values and a logit for each class.

    The last logit is for none of the classes.
    """

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in zip((channels + 2, *_WIDTHS), _WIDTHS, strict=False):
            layers += [
                nn.Conv2d(inputs, outputs, 3, 2, 1),
                nn.BatchNorm2d(outputs),
                nn.LeakyReLU(SLOPE),
            ]
            if outputs in _WIDTHS[:2]:
                layers.append(Residual(partial(nn.Conv2d, outputs, outputs, 3, padding=1)))
        self.layers = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.classify = nn.Sequential(nn.Dropout(0.2), nn.Linear(_WIDTHS[-1], classes + 1))
        self.locate = nn.Linear(_WIDTHS[-1], 5)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        features = self.layers(with_places(3 * windows))
        usual = windows.new_tensor(USUAL_PLACE)
        return self.classify(features).float(), usual + 0.2 * self.locate(features).float()


class Recognizer(FrameNetwork):
    name, Design = "recognizer", RecognizerDesign

    def __init__(self, design: RecognizerDesign) -> None:
        super().__init__(design)
        self.lfe = LFENetwork(LFEDesign.within(design))
        channels = {END_TO_END: 2 * self.lfe.embedding.channels} | dict.fromkeys(
            BASELINES * design.baselines, 2
        )
        self.heads = nn.ModuleDict(
            {name: Head(count, len(design.classes)) for name, count in channels.items()}
        )

    @property
    def is_confocal(self) -> bool:
        return self.lfe.is_confocal

    def adopt(self, other: Network) -> None:
        """LFE weights start the features, and leave the heads as they are."""
        return self.lfe.adopt(other) if isinstance(other, LFENetwork) else super().adopt(other)

    def regions(self, frame: Frame, baselines: bool = True) -> tuple[dict[str, Region], Pictures]:
        """What each head but the true image's sees, and LFE's pictures."""
        embedded = self.lfe.embed(frame)
        seen, grid = visible(embedded), embedded.grid
        pictures = self.lfe.renderers(seen, frame.unmerged())
        image, depth, mask = (each[0].detach() for each in pictures)
        weights = (mask[0].sigmoid() - 0.2).relu()
        features, depths = seen.features[0], seen.metres(seen.depths)[0]
        regions = {END_TO_END: region_of_interest(features, depths, grid, weights, depth[0])}
        if baselines and self.design.baselines:
            regions["sequential_lfe"] = region_of_interest(
                image.clamp(0, 1), depth, grid, weights, depth[0]
            )
            image, depth, _ = classical_view(frame)
            weights = (image[0] - 0.35).relu()
            regions["sequential_fk"] = region_of_interest(image, depth, grid, weights, depth[0])
        return regions, Pictures(*map(frame.on_scan, pictures))

    def read(self, name: str, seen: Region) -> tuple[Tensor, Tensor]:
        """One head's probabilities and five values. Left and right are alike, so it looks twice."""
        window = window_of(seen.maps.to(self.device, torch.float32), WINDOW)
        logits, values = self.heads[name](torch.stack([window, window.flip(-1)]))
        return logits.softmax(1).mean(0), mean_with_mirror(values)

    def objects(self, frame: Frame) -> tuple[list[Region], Pictures]:
        """It takes all that it sees for one object."""
        regions, pictures = self.regions(frame, False)
        return [regions[END_TO_END]], pictures

    def true_region(self, image: Tensor, depth: Tensor, grid: Grid) -> Region:
        """Of a true (y, x) image and depth map."""
        image, surface = image / image.max().clamp_min(1e-30), depth.nan_to_num()
        return region_of_interest(image[None], surface[None], grid, depth.isfinite(), surface)


def mean_with_mirror(values: Tensor) -> Tensor:
    """Of the five values of a window, and those of its mirror image."""
    return (values[0] + values[1, [2, 1, 0, 3, 4]] * values.new_tensor([-1, 1, -1, 1, 1])) / 2
