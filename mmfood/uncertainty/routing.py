"""Section 2.3 of the 2019 paper: when to trust the local classifiers, and when the flat one."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from mmfood.answers.estimate import NO_VOTE
from mmfood.uncertainty.moments import entropy


class Opinions(NamedTuple):
    """What the classifiers say, with a row for each photo. D counts dishes, and K cuisines."""

    flat: Tensor
    """[N, D], with dropout off."""
    local: Tensor
    """[N, D], with dropout off. Each cuisine's dishes sum to 1."""
    cuisine: Tensor
    """[N, K], with dropout off."""
    sampled_local: Tensor
    """[N, D], the mean over dropout samples."""
    sampled_cuisine: Tensor
    """[N, K], the mean over dropout samples."""


@dataclass(frozen=True)
class Routing:
    """The vote and its outcome, with a row for each photo."""

    entropies: Tensor
    """[N, K] in nats, of each local classifier's mean prediction."""
    votes: Tensor
    """[N, 3]: the cuisine classifier with dropout off, its mean over samples, and the surest local one."""
    is_local: Tensor
    """[N]: whether the votes agree, so that the local classifier answers."""
    local_dishes: Tensor
    """[N, K]: the dish that each local classifier names."""
    dish: Tensor
    probs: Tensor
    """[N, D]: cuisine times local probabilities where the local classifier answers, and flat ones elsewhere."""


def route(opinions: Opinions, cuisine_of_dish: Tensor) -> Routing:
    """Route a batch.

    Entropies are compared as shares of their maximum, ln(dishes), so that small cuisines don't always
    win. A one-dish cuisine has no entropy and never gets the third vote: the flat classifier answers.
    """
    cuisines = torch.arange(opinions.cuisine.shape[1], device=opinions.cuisine.device)
    member = cuisines[:, None] == cuisine_of_dish
    sizes = member.sum(1)
    entropies = entropy(opinions.sampled_local[:, None] * member).clamp_(min=0)
    lowest, surest = torch.where(sizes > 1, entropies / sizes.log(), torch.inf).min(1)
    third_vote = surest.where(lowest.isfinite(), NO_VOTE)
    votes = torch.stack([opinions.cuisine.argmax(1), opinions.sampled_cuisine.argmax(1), third_vote], 1)
    is_local = (votes == votes[:, :1]).all(1)
    local_dishes = (opinions.local[:, None] * member).argmax(2)
    dish = torch.where(is_local, local_dishes.gather(1, votes[:, :1])[:, 0], opinions.flat.argmax(1))
    probs = torch.where(is_local[:, None], opinions.cuisine[:, cuisine_of_dish] * opinions.local, opinions.flat)
    return Routing(entropies, votes, is_local, local_dishes, dish, probs)
