"""Training a network, and an ensemble of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import ceil

import numpy as np
import torch
from torch import Tensor

from sizerun.advisor.features.training_set import MOST_EXAMPLES, TrainingSet
from sizerun.advisor.history.lines import KEPT
from sizerun.advisor.networks.devices import training_on
from sizerun.advisor.networks.ensemble import Ensemble, network_class, new_network
from sizerun.advisor.networks.network import ABSENT, Dropout, Feed, Network
from sizerun.advisor.shoppers import has_body_data
from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.kernels import each
from sizerun.settings.advisor import AdvisorSettings, NetworkSettings

Loss = Callable[[Tensor, Tensor, float], Tensor]
"""Each example's loss, from the logits, its cross-entropy, and the share of the training that is done."""

_MANY = 5_000  # examples with no history or body data. An epoch thins out only those beyond this number
_CATCH_UP, _CATCH_UP_EPOCHS = 6, 2  # the first is in times the held-out lines
_GENTLY = 0.25  # of the learning rate
_WARM_UP = 0.05  # of the steps, in which the learning rate rises


def train_ensemble(
    training_set: TrainingSet,
    settings: AdvisorSettings,
    weights: Floats | None = None,
    losses: Sequence[Loss | None] = (),
) -> Ensemble:
    """Train the members that the `settings` ask for on a `training_set`, side by side.

    There may be `weights` for the training rows, and `losses` with one for each member.
    """
    rows = training_set.train

    def member(at: int) -> Network:
        return train(training_set, rows, settings, settings.seed * 100 + at, weights, losses[at] if losses else None)

    return Ensemble(each(member, range(settings.members)))


def caught_up(ensemble: Ensemble, training_set: TrainingSet, settings: AdvisorSettings) -> Ensemble:
    """An `ensemble` that has gone on, gently, with the latest days of a `training_set`, the held-out ones among them.

    The `settings` are those that it was trained with.
    """
    cases = training_set.examples.cases
    (rows,) = np.nonzero((training_set.label >= 0) & (np.diff(cases.start) > 1))
    latest = np.sort(
        rows[np.argsort(cases.day[rows], kind="stable")[-_CATCH_UP * (len(rows) - len(training_set.train)) :]]
    )
    briefly = replace(settings, epochs=min(_CATCH_UP_EPOCHS, settings.epochs or _CATCH_UP_EPOCHS))

    def member(at: int) -> Network:
        return train(training_set, latest, briefly, settings.seed * 100 + at, trained=ensemble.members[at])

    return Ensemble(each(member, range(len(ensemble.members))))


def train(
    training_set: TrainingSet,
    rows: Ints,
    settings: NetworkSettings,
    seed: int,
    weights: Floats | None = None,
    loss: Loss | None = None,
    *,
    trained: Network | None = None,
) -> Network:
    """Train one network.

    Args:
        training_set: The examples and their labels.
        rows: Those to train on.
        settings: Which network, and for how long.
        seed: Sets the first weights, the batches and the dropout.
        weights: One for each of the `rows`. By default they are equal.
        loss: Takes the place of the cross-entropy.
        trained: A network to go on from, at a lower rate.
    """
    examples = training_set.examples
    network = new_network(examples.memory.knowledge, settings, seed)
    recipe = network.recipe
    if trained:
        network.load_state_dict(trained.state_dict())
        recipe = replace(recipe, rate=_GENTLY * recipe.rate)
    feed = network.feed(examples)
    dropout = Dropout(seed, shared=False)
    weight = np.zeros(len(training_set.label), np.float32)
    day = examples.cases.day[rows]
    weight[rows] = np.exp(recipe.recency * (day - day.min()) / (np.ptp(day) + 1)) * (1 if weights is None else weights)
    batches = list(schedule(training_set, rows[weight[rows] > 0], feed, settings, seed))
    weight /= weight[weight > 0].mean() * max(map(len, batches))

    with training_on(network, settings.device), network.threads():
        optimizer = torch.optim.AdamW(network.parameters(), recipe.rate, weight_decay=recipe.decay, fused=True)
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


def schedule(training_set: TrainingSet, rows: Ints, feed: Feed, settings: NetworkSettings, seed: int) -> Iterator[Ints]:
    """The batches of all epochs, from some `rows` of a `training_set`.

    The `feed` says which rows belong together, the `settings` give the recipe, and the `seed` shuffles.
    """
    recipe = network_class(settings.network).recipe
    random = np.random.default_rng(seed)
    cases = training_set.examples.cases
    rows = rows if recipe.returns else rows[training_set.examples.outcome[rows] == KEPT]
    new = (cases.stop[rows] == cases.first[rows]) & ~has_body_data(training_set.examples)[rows]
    chance = np.where(new, max(recipe.newcomers, _MANY / (new.sum() + 1)), 1).clip(max=1)
    size = int(np.clip(2 ** round(np.log2(2 * chance.sum() ** 0.5)), 32, 1024))
    for _ in range(settings.epochs or min(recipe.epochs, ceil(MOST_EXAMPLES / chance.sum()))):
        epoch = random.permutation(rows[random.random(len(rows)) < chance])
        if feed.lengths is not None:
            epoch = epoch[np.argsort(feed.lengths[epoch], kind="stable")]
        batches = np.array_split(epoch, ceil(len(epoch) / size))
        yield from (batches[at] for at in random.permutation(len(batches)))
