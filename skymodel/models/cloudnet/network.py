"""CloudNet: a refiner, which redraws the sky engine's clouds in the manner of real ones."""

from collections.abc import Sequence

from torch import Tensor, nn

from skymodel.models.cloudnet.refiner import Refiner


class CloudNet(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.painter = Refiner(widths)  # named as in stored weights
        self.register_load_state_dict_pre_hook(_pass_over_palette)


def _pass_over_palette(
    _: nn.Module, tensors: dict[str, Tensor], prefix: str, *rest: object
) -> None:
    """Runs of 0.1.0 also hold a fit of the sky's colours, which the engine computes."""
    for name in [name for name in tensors if name.startswith(f"{prefix}palette.")]:
        del tensors[name]
