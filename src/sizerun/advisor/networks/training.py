"""One training of one network."""

from collections.abc import Callable, Iterator
from math import ceil

import numpy as np
import torch
from torch import Tensor

from sizerun.advisor.networks.ensemble import NETWORKS, new_network
from sizerun.advisor.history.lines import KEPT
from sizerun.advisor.features.training_set import MOST_EXAMPLES, TrainingSet
from sizerun.advisor.networks.network import ABSENT, Dropout, Feed, Network
from sizerun.settings.advisor import AdvisorSettings
from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights import clean_chance

Loss = Callable[[Tensor, Tensor, float], Tensor]
"""Each example's loss, from the logits, its cross-entropy, and the share of the training that is done."""

_MANY = 5_000
_WARM_UP = 0.05


def train(
    training_set: TrainingSet,
    rows: Ints,
    settings: AdvisorSettings,
    seed: int,
    weights: Floats | None = None,
    loss: Loss | None = None,
) -> Network:
    """Train on some rows of the training_set. `weights` has an element for each of those."""
    examples = training_set.examples
    network = new_network(examples.memory.knowledge, settings, seed)
    recipe, feed, dropout = network.recipe, network.feed(examples), Dropout(seed, shared=False)
    weight = np.zeros(len(training_set.label), np.float32)
    day = examples.cases.day[rows]
    weight[rows] = np.exp(recipe.recency * (day - day.min()) / (np.ptp(day) + 1)) * (1 if weights is None else weights)
    batches = list(schedule(training_set, rows[weight[rows] > 0], feed, settings, seed))
    weight /= weight[weight > 0].mean() * max(map(len, batches))

    optimizer = torch.optim.AdamW(network.parameters(), recipe.rate, weight_decay=recipe.decay, fused=True)
    with network.threads():
        for step, batch in enumerate(batches):
            done = step / len(batches)
            optimizer.param_groups[0]["lr"] = recipe.rate * min((done + 1 / len(batches)) / _WARM_UP, 1 - done)
            (logits,) = network.logits(network.inputs(feed, batch), [dropout])
            log_chances = logits.log_softmax(1)
            losses = -log_chances.gather(1, torch.from_numpy(training_set.label[batch, None]).to(logits.device))[:, 0]
            if loss:
                losses = loss(logits, losses, done)
            if recipe.smoothing:
                filled = logits > ABSENT
                losses = losses.lerp(-(log_chances * filled).sum(1) / filled.sum(1), recipe.smoothing)
            optimizer.zero_grad()
            (losses @ torch.from_numpy(weight[batch]).to(losses)).backward()
            optimizer.step()
    return network


def schedule(training_set: TrainingSet, rows: Ints, feed: Feed, settings: AdvisorSettings, seed: int) -> Iterator[Ints]:
    """The batches of all epochs."""
    recipe, random, cases = NETWORKS[settings.network].recipe, np.random.default_rng(seed), training_set.examples.cases
    rows = rows if recipe.returns else rows[training_set.examples.outcome[rows] == KEPT]
    new = cases.stop[rows] == cases.first[rows]
    chance = np.where(new, max(recipe.newcomers, _MANY / (new.sum() + 1)), 1).clip(max=1)
    size = int(np.clip(2 ** round(np.log2(2 * chance.sum() ** 0.5)), 32, 1024))
    for _ in range(settings.epochs or min(recipe.epochs, ceil(MOST_EXAMPLES / chance.sum()))):
        epoch = random.permutation(rows[random.random(len(rows)) < chance])
        if feed.lengths is not None:
            epoch = epoch[np.argsort(feed.lengths[epoch], kind="stable")]
        batches = np.array_split(epoch, ceil(len(epoch) / size))
        yield from (batches[at] for at in random.permutation(len(batches)))


class OnlineWeighting:
    """The single-stage variant. Each step weights an example by the chance that its label is right, as the network
    itself sees it before the step, and so estimates the share of wrong labels as it goes."""

    def __init__(self) -> None:
        self.noise = 0.2

    def __call__(self, logits: Tensor, losses: Tensor, done: float) -> Tensor:
        chance, classes = (-losses).detach().exp().cpu().numpy(), (logits > ABSENT).sum(1).cpu().numpy()
        clean = clean_chance(chance, classes, self.noise)
        self.noise += 0.05 * (1 - clean.mean() - self.noise)
        return losses * torch.from_numpy(clean / (1 - self.noise)).to(losses)


def abstaining(price: float) -> Loss:
    """The deep abstaining loss (Thulasidasan and others, 2019): (1 - a) * cross-entropy - price * log(1 - a), where a
    is the chance of one more class. Its logit is a constant, since a network is free to move all the others."""

    def loss(logits: Tensor, losses: Tensor, done: float) -> Tensor:
        if done < 0.2:  # an untrained network would abstain from everything
            return losses
        level = logits.logsumexp(1)
        return level.sigmoid() * losses - price * torch.nn.functional.logsigmoid(level)

    return loss
