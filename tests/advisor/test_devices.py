"""Apple's GPU, stood in for by the processor under its two rules: no double precision, and one thread at a time."""

import threading

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from sizerun.advisor import Advisor
from sizerun.advisor.networks.network import Network


class AppleGpu(TorchDispatchMode):
    """In force on a thread from when it sends a network to `mps` until it fetches it back."""

    def __init__(self):
        super().__init__()
        self.thread = None
        self.trained = False

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **(keywords or {}))
        tensors = [one for one in tree_leaves((arguments, result)) if isinstance(one, torch.Tensor)]
        assert all(one.dtype != torch.float64 for one in tensors), f"{operation} has a float64"
        self.trained |= "adamw" in str(operation)
        return result

    def take(self, network, device):
        assert (device, self.thread) == ("mps", None)
        self.thread = threading.current_thread()
        self.__enter__()
        return network

    def give_back(self, network):
        self.__exit__(None, None, None)
        self.thread = None
        return network


@pytest.fixture
def gpu(monkeypatch):
    gpu = AppleGpu()
    monkeypatch.setattr(Network, "to", lambda network, device: gpu.take(network, device))
    monkeypatch.setattr(Network, "cpu", lambda network: gpu.give_back(network))
    yield gpu
    if gpu.thread is threading.current_thread():
        gpu.give_back(None)


@pytest.mark.parametrize("how", [{"weighting": "online"}, {"network": "published", "width": 8}], ids=str)
def test_an_advisor_trains_on_apples_gpu_and_answers_off_it(webshop, gpu, how, tmp_path):
    advisor = Advisor.fit(webshop.orders.head(1_500), webshop.catalog, device="mps", members=2, epochs=1, **how)
    advisor.save(tmp_path)
    assert Advisor.load(tmp_path, "mps").predict(webshop.queries.head(5)).height == 5
    assert (gpu.trained, gpu.thread) == (True, None)
