"""Section 2.3 of the 2019 paper: when to trust the local classifiers, and when the flat one."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mmfood.uncertainty.moments import entropy

NO_VOTE = -1


@dataclass(frozen=True)
class Routing:
    """Each field has a row for each photo. D counts dishes, and K cuisines."""

    flat_probs: Tensor
    """[N, D], with dropout off."""
    local_probs: Tensor
    """[N, D], with dropout off. Each cuisine's dishes sum to 1."""
    cuisine_probs: Tensor
    """[N, K], with dropout off."""
    entropies: Tensor
    """[N, K] in nats, of each local classifier's mean prediction."""
    votes: Tensor
    """[N, 3]: the cuisine classifier with dropout off, its mean over samples, and the surest local one."""
    routed: Tensor
    """[N]: whether the votes agree, so that the local classifier answers."""
    local_dishes: Tensor
    """[N, K]: the dish that each local classifier names."""
    dish: Tensor
    probs: Tensor
    """[N, D]: cuisine times local probabilities where routed, and flat ones elsewhere."""


def route(
    flat_probs: Tensor,
    local_probs: Tensor,
    cuisine_probs: Tensor,
    sampled_local_probs: Tensor,
    sampled_cuisine_probs: Tensor,
    cuisine_of_dish: Tensor,
    enabled: bool = True,
) -> Routing:
    """Route a batch. The `sampled` probabilities are means over dropout samples.

    Entropies are compared as shares of their maximum, ln(dishes), so that small cuisines don't always
    win. A one-dish cuisine has no entropy and never gets the third vote: the flat classifier answers.
    """
    cuisines = torch.arange(cuisine_probs.shape[1], device=cuisine_probs.device)
    member = cuisines[:, None] == cuisine_of_dish
    sizes = member.sum(1)
    entropies = entropy(sampled_local_probs[:, None] * member).clamp_(min=0)
    lowest, surest = torch.where(sizes > 1, entropies / sizes.log(), torch.inf).min(1)
    votes = torch.stack(
        [cuisine_probs.argmax(1), sampled_cuisine_probs.argmax(1), surest.where(lowest.isfinite(), NO_VOTE)],
        1,
    )
    routed = (votes == votes[:, :1]).all(1) & enabled
    local_dishes = (local_probs[:, None] * member).argmax(2)
    dish = torch.where(routed, local_dishes.gather(1, votes[:, :1])[:, 0], flat_probs.argmax(1))
    probs = torch.where(routed[:, None], cuisine_probs[:, cuisine_of_dish] * local_probs, flat_probs)
    return Routing(flat_probs, local_probs, cuisine_probs, entropies, votes, routed, local_dishes, dish, probs)
