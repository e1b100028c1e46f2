"""The device, its precision, and the other processes that `torchrun` started."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import psutil
import torch
from torch import Tensor, distributed

from skyprep.errors import SkyError

T = TypeVar("T")


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """Return the named device, or CUDA if there is one and the CPU otherwise."""
    gpus = torch.cuda.device_count()
    name = str(name or ("cuda" if gpus else "cpu"))
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    present = ["cpu", *(f"cuda:{index}" for index in range(gpus))]
    if name not in present:
        raise SkyError(f"there is no device {name!r} here. Choose from {', '.join(present)}.")
    return torch.device(name)


def gains_from_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only native support counts."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def free_memory(device: torch.device) -> int:
    """Return the bytes that this process can expect to get on the device."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks, as it does once it has freed one of nearly 32 MiB.

    Until then it returns them to the system, and page faults take 7% of a step on a CPU.
    """
    np.empty(31 << 20, np.uint8)


@dataclass(frozen=True)
class Hardware:
    """This process's device, and its place among the `size` processes that train together."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the one process that writes files."""
        return self.rank == 0

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the processes, in one exchange."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            parts = flat.div_(self.size).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view(tensor.shape))

    def from_leader(self, value: T) -> T:
        """Return the leader's value in every process."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]


@contextmanager
def joined(device: torch.device) -> Iterator[Hardware]:
    """Join the other processes, if `torchrun` started this one."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Hardware(device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Hardware(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
