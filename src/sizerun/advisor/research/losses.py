"""Losses under which doubtful purchases count for less, within one training."""

import numpy as np
import torch
from torch import Tensor

from sizerun.advisor.networks.network import ABSENT
from sizerun.advisor.networks.training import Loss
from sizerun.weights import clean_chance


class OnlineWeighting:
    """A `Loss` that needs no folds. Each step weights an example by the chance that its label is right, as the
    network itself sees it before the step, and so estimates the share of wrong labels (`noise`) as it goes."""

    def __init__(self) -> None:
        self.noise = 0.2

    def __call__(self, logits: Tensor, losses: Tensor, done: float) -> Tensor:
        chance = (-losses).detach().exp().cpu().numpy()
        classes = (logits > ABSENT).sum(1).cpu().numpy()
        clean = clean_chance(chance, classes, self.noise)
        self.noise += 0.05 * (1 - clean.mean() - self.noise)
        return losses * torch.from_numpy(np.asarray(clean / (1 - self.noise), np.float32)).to(losses)


def abstaining(price: float) -> Loss:
    """The deep abstaining loss (Thulasidasan and others, 2019): (1 - a) * cross-entropy - `price` * log(1 - a).

    a is the chance of one more class. Its logit is a constant, since a network is free to move all the others.
    """

    def loss(logits: Tensor, losses: Tensor, done: float) -> Tensor:
        if done < 0.2:  # an untrained network would abstain from everything
            return losses
        level = logits.logsumexp(1)
        return level.sigmoid() * losses - price * torch.nn.functional.logsigmoid(level)

    return loss
