"""Classes and boxes of several objects, by a ResNet that reads LFE's collapsed features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from relaywall.analysis.bands import Bands
from relaywall.core.grid import Grid
from relaywall.core.options import option
from relaywall.networks import resnet
from relaywall.networks.band_maps import MAPS, PICTURE, READINGS
from relaywall.networks.classical_pictures import classical_view
from relaywall.networks.frame import frame_of
from relaywall.networks.grouping import Grouping
from relaywall.networks.lfe_bands import BandLFE, BandLFEDesign
from relaywall.networks.network import Network, channels_last
from relaywall.networks.pictures import LatticeNetwork, Pictures
from relaywall.networks.recognizer import BASELINES, END_TO_END, USUAL_PLACE, mean_with_mirror
from relaywall.networks.region import Region, region_of_interest, window_of
from relaywall.networks.visibility import FRONT

WINDOW = 80
PLAIN = [0, 1, -1]  # of the maps of a region: its mask, its image and its relief
_BAND_PEAKS = [MAPS - READINGS * each for each in (6, 4, 3, 1)]
_LOCATING = 24


@dataclass(frozen=True, kw_only=True)
class BandRecognizerDesign(BandLFEDesign):
    classes: tuple[str, ...] = option("names", "The classes; by default the scenes'.", ())
    baselines: bool = option("switch", "Also heads on f-k, LFE and true pictures.", False)


class _Head(nn.Module):
    """What one kind of input has to itself: its way into the ResNet, and its box."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.colours = nn.Conv2d(channels, 3, 1)
        self.beside = nn.Conv2d(channels, resnet.FIRST, 4, 4, bias=False)
        self.locate = nn.Linear(_LOCATING * (WINDOW // resnet.STRIDE) ** 2, 5)
        self.temperature: Tensor
        self.register_buffer("temperature", torch.ones(()))
        for each in self.parameters():
            nn.init.zeros_(each)
        # A grey picture, tinted by its relief.
        tints = torch.tensor([[0.4, 0.6, -0.3], [0.4, 0.6, 0], [0.4, 0.6, 0.3]])
        self.colours.weight.data[:, PLAIN, 0, 0] = tints


class BandRecognizer(LatticeNetwork):
    name, Design = "recognizer_bands", BandRecognizerDesign
    takes_bands = True

    def __init__(self, design: BandRecognizerDesign) -> None:
        super().__init__(design)
        self.lfe = BandLFE(BandLFEDesign.within(design))
        self._read = [PICTURE, *_BAND_PEAKS, *self.lfe.feature_peaks]
        channels = dict.fromkeys((END_TO_END, *BASELINES * design.baselines), len(PLAIN))
        channels[END_TO_END] += len(self._read)
        self.heads: Any = nn.ModuleDict({name: _Head(count) for name, count in channels.items()})
        self.trunk, self.grouping = resnet.ResNetStages(), Grouping()
        self.narrow = nn.Sequential(nn.Conv2d(resnet.LAST, _LOCATING, 1), nn.ReLU(), nn.Flatten())
        self.classify = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(resnet.LAST, len(design.classes) + 1)
        )
        self.trunk.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def is_confocal(self) -> bool:
        return self.lfe.is_confocal

    def adopt(self, other: Network) -> None:
        """All that both have, but for the last layer if their classes differ."""
        if not isinstance(other, BandRecognizer):
            return super().adopt(other)
        kept = ("classify.",) * (other.design.classes != self.design.classes)
        own, theirs = self.state_dict(), other.state_dict()
        return self.take(
            own | {k: theirs[k] for k in own.keys() & theirs.keys() if not k.startswith(kept)}
        )

    def forward(self, windows: dict[str, Tensor]) -> dict[str, tuple[Tensor, Tensor]]:
        """For each head's windows, a logit for each class and one for none, and five values."""
        heads, sizes = [self.heads[name] for name in windows], list(map(len, windows.values()))
        maps = [channels_last(3 * each) for each in windows.values()]
        pictures = torch.cat([head.colours(each) for head, each in zip(heads, maps, strict=True)])
        beside = torch.cat([head.beside(each) for head, each in zip(heads, maps, strict=True)])
        features = self.trunk(pictures - 1, beside)
        logits = self.classify(features.float().mean((2, 3))).float().split(sizes)
        usual = features.new_tensor(USUAL_PLACE, dtype=torch.float32)
        return {
            name: (own, usual + 0.1 * head.locate(places).float())
            for name, head, own, places in zip(
                windows, heads, logits, self.narrow(features).split(sizes), strict=True
            )
        }

    def look(self, bands: Bands, mirrorings: int = 8) -> tuple[Tensor, Pictures]:
        """The (map, y, x) that the head reads, the mask and the image first, and LFE's pictures."""
        maps, made, _ = self.lfe.project(self.lfe.embed(bands), FRONT.rotations[0], FRONT.pivot)
        image, depth, mask = self.lfe.renderer.infer(maps, made.facts, mirrorings)
        flat = torch.cat([mask[0].sigmoid(), image[0].clamp(0, 1.2), maps[self._read]])
        return flat, Pictures(image, made.origin + made.unit * depth, mask)

    def regions(
        self, bands: Bands, baselines: bool = True, mirrorings: int = 8
    ) -> tuple[dict[str, Region], Pictures]:
        """What each head but the true image's sees of a scene of one object, and LFE's pictures."""
        flat, pictures = self.look(bands, mirrorings)
        regions = {END_TO_END: (seen := _region(flat, pictures.depth[0], bands.grid))}
        if baselines and self.design.baselines:
            regions["sequential_lfe"] = Region(seen.maps[PLAIN].detach(), seen.centre, seen.scale)
            depths = float(bands.grid.z[0]), float(bands.grid.z[-1])
            frame = frame_of(bands.capture, depths, bands.falloff, 1).to(self.device)
            image, depth, grid = classical_view(frame)
            mask = (3 * image - 0.85).clamp(0, 1)
            regions["sequential_fk"] = _region(torch.cat([mask, image]), depth, grid)
        return regions, pictures

    def true_region(self, image: Tensor, depth: Tensor, grid: Grid) -> Region:
        """Of a true (y, x) image and depth map."""
        flat = torch.stack([depth.isfinite(), image / image.max().clamp_min(1e-30)])
        return _region(flat, depth.nan_to_num()[None], grid)

    def objects(self, bands: Bands) -> tuple[list[Region], Pictures]:
        """A region for each object, with the others blanked, the largest first."""
        from scipy.ndimage import distance_transform_edt

        flat, pictures = self.look(bands)
        depth, grid, found = pictures.depth[0], bands.grid, (flat[0] > 0.5).cpu().numpy()
        owners = self.grouping.owners(_region(flat[:2], depth, grid), grid)
        if len(numbers := np.unique(owners[found])) < 2:
            return [_region(flat, depth, grid)], pictures
        nearest = distance_transform_edt(~found, return_distances=False, return_indices=True)
        regions = []
        for number in numbers:
            own = flat * torch.from_numpy(owners[tuple(nearest)] == number).to(flat)
            own[1:] /= own[1].max().clamp_min(0.1)
            regions.append(_region(own, depth, grid))
        return regions, pictures

    def logits(self, name: str, seen: Region) -> tuple[Tensor, Tensor]:
        """One head's logits and five values. Left and right are alike, so it looks twice."""
        window = window_of(seen.maps.to(self.device, torch.float32), WINDOW)
        logits, values = self({name: torch.stack([window, window.flip(-1)])})[name]
        return logits.mean(0), mean_with_mirror(values)

    def read(self, name: str, seen: Region) -> tuple[Tensor, Tensor]:
        """One head's calibrated probabilities, and its five values."""
        logits, values = self.logits(name, seen)
        return (logits / self.heads[name].temperature).softmax(0), values


def _region(flat: Tensor, depth: Tensor, grid: Grid) -> Region:
    """Around the mask, which is the first of the `flat` maps."""
    return region_of_interest(flat, depth, grid, (flat[0] - 0.2).relu(), depth[0])
