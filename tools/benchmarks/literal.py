"""The papers' formulas, written as they stand. The benchmarks use them as the baseline too."""

import torch
import torch.nn.functional as F


def gourmetnet_logits(head, shallow, deep):
    """GourmetNet's head step by step, with `high` built in full, on the weights of our head."""
    channel, spatial, wasp = head.channel_attention, head.spatial_attention, head.wasp
    features = head.low(shallow)
    channel_gate = torch.sigmoid(channel.gate(channel.squeeze(channel.project(deep).mean((2, 3), keepdim=True))))
    squeezed = spatial.squeeze(features)
    stacked = torch.cat([squeezed.max(1, keepdim=True).values, squeezed.mean(1, keepdim=True)], 1)
    low = features * channel_gate
    high = F.interpolate(deep, shallow.shape[2:], mode="bilinear", align_corners=True)
    high = high * torch.sigmoid(spatial.gate(stacked))
    w1 = F.relu(wasp.entry_norm(wasp.entry(high)))
    w2 = wasp.waterfall[0](w1)
    w3 = wasp.waterfall[1](w2)
    w4 = wasp.waterfall[2](w3)
    w5 = F.interpolate(wasp.pooled(high.mean((2, 3), keepdim=True)), w1.shape[2:], mode="bilinear", align_corners=True)
    w6 = wasp.merge(torch.cat([w1, w2, w3, w4, w5], 1))
    return head.conv_seg(wasp.decoder(torch.cat([w6, wasp.skip(low)], 1)))


def algorithm_1(predict, samples):
    """The mean probabilities [C, H, W], the entropy and the mutual information. `predict(t)` gives logits."""
    acc_prob = acc_prob_log_prob = 0
    for t in range(samples):
        prob = torch.softmax(predict(t), 0)
        acc_prob = acc_prob + prob
        acc_prob_log_prob = acc_prob_log_prob + prob * torch.log(prob)
    mean_prob = acc_prob / samples
    entropy = -(mean_prob * torch.log(mean_prob)).sum(0)
    return mean_prob, entropy, entropy + acc_prob_log_prob.sum(0) / samples
