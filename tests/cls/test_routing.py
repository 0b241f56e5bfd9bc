import itertools
import math

import pytest
import torch

from mmfood.cls import EURoutingHead
from mmfood.uncertainty.routing import Opinions, route

CUISINE_OF_DISH = [2, 0, 1, 0, 2, 1, 0, 2, 1]


def paper_procedure(cuisine_off, cuisine_mean, local_off, local_mean, flat, dishes_of):
    """Section 2.3 for one photo. The local arguments have an entry for each cuisine."""
    uncertainties = [-sum(p * math.log(p) for p in probs.tolist()) for probs in local_mean]
    votes = [int(cuisine_off.argmax()), int(cuisine_mean.argmax()), uncertainties.index(min(uncertainties))]
    if votes[0] == votes[1] == votes[2]:
        return votes, True, dishes_of[votes[0]][local_off[votes[0]].argmax()]
    return votes, False, int(flat.argmax())


def dishes_by_cuisine(cuisine_of_dish):
    return [[dish for dish, owner in enumerate(cuisine_of_dish) if owner == c] for c in range(max(cuisine_of_dish) + 1)]


@pytest.mark.parametrize("votes", itertools.product(range(3), repeat=3), ids=str)
def test_every_combination_of_votes(votes):
    dishes_of = dishes_by_cuisine(CUISINE_OF_DISH)
    cuisine_off, cuisine_mean = ((2 * torch.eye(3)[vote]).softmax(0) for vote in votes[:2])
    local_off = [torch.tensor([0.2, 0.5, 0.3])] * 3
    local_mean = [torch.tensor([0.8, 0.1, 0.1] if c == votes[2] else [0.4, 0.3, 0.3]) for c in range(3)]
    flat, order = torch.arange(9.0).softmax(0), torch.tensor(dishes_of).flatten().argsort()
    rows = flat, torch.cat(local_off)[order], cuisine_off, torch.cat(local_mean)[order], cuisine_mean
    ours = route(Opinions(*(row[None] for row in rows)), torch.tensor(CUISINE_OF_DISH))
    expected = paper_procedure(cuisine_off, cuisine_mean, local_off, local_mean, flat, dishes_of)
    assert (ours.votes[0].tolist(), ours.is_local.item(), ours.dish.item()) == expected
    assert expected[0] == list(votes)


@torch.no_grad()
def test_the_head_equals_13_models_given_the_same_masks():
    cuisine_of_dish = (torch.randperm(121) % 11).tolist()
    head = EURoutingHead([11] * 11, 12, 24, samples=7).eval()
    head.set_hierarchy(cuisine_of_dish)
    head.local_stage.fill_(True)
    features, masks = 4 * torch.randn(150, 12), head.draw_masks(head.sampling)
    ours = route(head.opinions(features, masks), head.cuisine_of_dish)

    def model(classifier, photo, mask=1):
        return classifier.output(torch.relu(classifier.hidden(photo)) * mask).double().softmax(0)

    for index, photo in enumerate(features):
        sampled = [head.cuisine_head, *head.local_heads]
        off = [model(classifier, photo) for classifier in sampled]
        mean = [
            sum(model(classifier, photo, mask) for mask in own) / 7
            for classifier, own in zip(sampled, masks, strict=True)
        ]
        expected = paper_procedure(
            off[0],
            mean[0],
            off[1:],
            mean[1:],
            model(head.flat_head, photo),
            dishes_by_cuisine(cuisine_of_dish),
        )
        assert (ours.votes[index].tolist(), ours.is_local[index].item(), ours.dish[index].item()) == expected
    assert 0 < ours.is_local.sum() < 150 and set(masks[0].unique().tolist()) == {0, 2}


def test_uneven_and_one_dish_cuisines():
    # Raw entropies would rank the cuisines by size: 0, 0.67 and 0.94.
    local = torch.tensor([[1, 0.6, 0.4, 0.7, 0.1, 0.1, 0.1]]).repeat(2, 1)
    cuisine = torch.eye(3)[[0, 2]]
    ours = route(Opinions(torch.eye(7)[[1, 1]], local, cuisine, local, cuisine), torch.tensor([0, 1, 1, 2, 2, 2, 2]))
    assert (ours.votes[:, 2].tolist(), ours.is_local.tolist(), ours.dish.tolist()) == (
        [2, 2],
        [False, True],
        [1, 3],
    )


@torch.no_grad()
def test_mmpretrains_score_is_the_documented_confidence():
    head = EURoutingHead([3, 3, 3], 12, 24, samples=7).eval()
    head.local_stage.fill_(True)
    features = 4 * torch.randn(300, 12)
    cuisine_probs = head.cuisine_head(features).softmax(1)
    local_probs = torch.cat([local(features).softmax(1) for local in head.local_heads], 1)
    samples = head.predict((features,))
    routed = [(row, sample) for row, sample in enumerate(samples) if sample.estimate.route.is_local]
    for row, sample in routed:
        dish = int(sample.pred_label)
        expected = float(cuisine_probs[row, dish // 3] * local_probs[row, dish])
        assert sample.pred_score.argmax() == dish
        assert float(sample.pred_score[dish]) == sample.estimate.confidence == pytest.approx(expected, rel=1e-4)
    assert any(sample.estimate.probs.argmax() != sample.estimate.dish for _, sample in routed)
