"""Where a network trains, and where it answers.

Apple's GPU (`mps`) has no double precision, in which networks answer, and it crashes under two threads at once. So a
network goes there only to train, and alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import torch

from sizerun.advisor.networks.network import Network
from sizerun.errors import InputError
from sizerun.messages import Setting

_APPLE_GPU = Lock()


def place(network: Network, device: str | None) -> None:
    """Put a `network` where it answers, given the name of a torch `device`: by default the GPU, if there is one."""
    with training_on(network, device):
        pass


@contextmanager
def training_on(network: Network, device: str | None) -> Iterator[None]:
    """Within this, a `network` is on the `device` with some name. Afterwards it is where it answers."""
    if not device or not device.startswith("mps"):
        _send(network, device)
        yield
        return
    with _APPLE_GPU:
        _send(network, device)
        yield
        network.cpu()


def _send(network: Network, device: str | None) -> None:
    try:
        network.to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(Setting("device", device), f": torch cannot use it ({reason})") from error
