"""From a photograph of the wall to the screen's picture, on a rig that the weights know."""

from pathlib import Path

import numpy as np
import torch

from relaywall.colour.linear import require_explained, unexplained
from relaywall.core.devices import choose_device
from relaywall.core.errors import RigError
from relaywall.networks.weights import load_network
from relaywall.simulate.screen import ScreenRig

_MOST_MOVED = 0.05  # metres
_TRAIN = "Train for this rig, from its description or from your own pairs: see docs/colour.md."


class ColourRemapping:
    def __init__(
        self, weights: str | Path | None = None, device: str | torch.device = "auto"
    ) -> None:
        self.network = load_network(
            weights or "shipped:colour_spatial", ["colour_spatial", "colour"]
        ).to(choose_device(device))
        self.rig = ScreenRig.within(self.network.design)

    def __call__(self, photographs: np.ndarray, depths: np.ndarray | None = None) -> np.ndarray:
        """(picture, RGB, 64, 64) from linear photographs. Without depths, the rig's are used."""
        usual = self.network.usual[3].cpu()
        metres = (usual if depths is None else torch.from_numpy(depths)).expand(
            len(photographs), -1, -1
        )
        with torch.inference_mode():
            inputs = self.network.prepared(torch.from_numpy(photographs).float(), metres.float())
            return self.network(inputs.to(self.network.device)).clamp(0, 1).cpu().numpy()

    def require_known(self, photograph: np.ndarray, depths: np.ndarray | None) -> None:
        """Raise if the photograph cannot have come from the weights' rig."""
        design, usual = self.network.design, self.network.usual.cpu().numpy()
        if (
            depths is not None
            and usual[3].any()
            and np.nanmedian(np.abs(depths - usual[3])) > _MOST_MOVED
        ):
            raise RigError(f"The wall is not as far away as the weights know it. {_TRAIN}")
        if not design.any_exposure and photograph.max() > 1.01:
            raise RigError(
                f"The photograph reaches {photograph.max():.3g}, and these weights know one "
                f"exposure, with a full scale of 1. {_TRAIN}"
            )
        # Noise rules in the dark, where there is no picture to invent.
        if not design.recorded and (design.any_exposure or photograph.mean() > 0.01):
            require_explained(unexplained(photograph, self.rig), _TRAIN)
