"""Features of eight-bit pictures from a pretrained network, loaded by name."""

import inspect
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skymodel.training.hardware import choose_device, gains_from_bfloat16
from skyprep.arrays import Floats
from skyprep.errors import SkyError
from skyprep.preview import Picture

DEFAULT_NETWORK = "facebook/dinov2-small"
_PIXELS_PER_BATCH = 1 << 19
_LAYOUT_GRID = 4

Pictures = Picture | Sequence[Picture]
"""N × rows × columns × RGB."""


class FeaturesUnavailableError(SkyError):
    """Transformers is not installed, or the network cannot be fetched."""


class FeatureNetwork:
    """An image network of the Transformers library, by its name on the model hub or its folder.

    Both methods resize the pictures to `size` pixels first. The cost grows with its square, so
    small patches are cheap; figures are comparable only at one size.
    """

    def __init__(
        self, name: str = DEFAULT_NETWORK, device: str | torch.device | None = None
    ) -> None:
        try:
            from transformers import AutoModel, ImageProcessingMixin
            from transformers.utils import logging
        except ImportError as error:
            raise FeaturesUnavailableError(
                "perceptual metrics need Transformers. Run: pip install 'skydome[perceptual]'"
            ) from error
        self.name, self.device = name, choose_device(device)
        self.dtype = torch.bfloat16 if gains_from_bfloat16(self.device) else torch.float32
        logging.disable_progress_bar()
        try:
            # The image processors need torchvision, so we take only their constants.
            processor, _ = ImageProcessingMixin.get_image_processor_dict(name)
            model = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
            self._mean, self._deviation = (
                255 * torch.tensor(processor[key], device=self.device).view(-1, 1, 1)
                for key in ("image_mean", "image_std")
            )
        except (OSError, ValueError, KeyError, ImportError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise FeaturesUnavailableError(
                f"{name}: cannot load this image network ({cause}). "
                "Check the connection, or name another network or its folder with --features."
            ) from error
        self._model = model.to(self.device, self.dtype).eval()
        self._patch = getattr(model.config, "patch_size", 1)
        fixed_size = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if fixed_size else {}

    def input_size(self, size: int) -> int:
        """Return the nearest size that the network takes: a whole number of its patches."""
        return max(round(size / self._patch), 1) * self._patch

    def __call__(self, pictures: Pictures, size: int = 224) -> Floats:
        """Return one vector per picture for KID and FID: the class token, or the pooled map."""
        return self._run(pictures, size, lambda h: h.mean((2, 3)) if h.ndim == 4 else h[:, 0])

    def layout(self, pictures: Pictures, size: int = 224) -> Floats:
        """Return one unit vector per picture that also says what is where, for finding copies."""
        side = self.input_size(size) // self._patch

        def on_grid(hidden: Tensor) -> Tensor:
            if hidden.ndim == 3:
                hidden = hidden[:, -side * side :].mT.unflatten(2, (side, side))
            cells = functional.normalize(functional.adaptive_avg_pool2d(hidden, _LAYOUT_GRID))
            return cells.flatten(1) / _LAYOUT_GRID

        return self._run(pictures, size, on_grid)

    @torch.inference_mode()
    def _run(self, pictures: Pictures, size: int, summarise: Callable[[Tensor], Tensor]) -> Floats:
        size = self.input_size(size)
        step = max(1, _PIXELS_PER_BATCH // size**2)
        parts = []
        for start in range(0, len(pictures), step):
            batch = torch.tensor(np.asarray(pictures[start : start + step]), device=self.device)
            pixels = functional.interpolate(
                batch.permute(0, 3, 1, 2).float(), size, mode="bicubic", antialias=True
            )
            pixels = (pixels.clamp(0, 255) - self._mean) / self._deviation
            output = self._model(pixel_values=pixels.to(self.dtype), **self._options)
            parts.append(summarise(output.last_hidden_state.float()).cpu())
        return torch.cat(parts).numpy()
