"""Fitted networks run in NumPy, and must give what torch trained."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import corner_metadrive as cm
from corner_metadrive.reference.arithmetic import HEADS, Weights, attention
from corner_metadrive.reference.layers import Attention, stored
from corner_metadrive.reference.model import ReferenceModel
from corner_metadrive.reference.network import ReferenceNetwork
from corner_metadrive.reference.training import trainable


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 4), st.integers(1, 9), st.sampled_from([0.01, 1.0, 300.0]), st.integers(0, 99))
def test_a_block_is_torchs_own_transformer_layer(scenes, vehicles, scale, seed):
    torch.manual_seed(seed)
    ours = Attention(16).double().requires_grad_(False)
    for weight in ours.parameters():
        weight.normal_(0.0, scale)
    theirs = nn.TransformerEncoderLayer(16, HEADS, 32, 0.0, nn.SiLU(), batch_first=True, norm_first=True)
    theirs.norm1, theirs.norm2, theirs.self_attn.out_proj = ours.project[0], ours.feed[0], ours.merge
    theirs.self_attn.in_proj_weight, theirs.self_attn.in_proj_bias = ours.project[1].weight, ours.project[1].bias
    theirs.linear1, theirs.linear2 = ours.feed[1][0], ours.feed[1][2]
    tokens = torch.randn(scenes, vehicles, 16).double()
    expected = pytest.approx(theirs(tokens).numpy(), rel=1e-8)
    assert ours(tokens).numpy() == expected
    with np.errstate(over="raise", invalid="raise"):
        assert attention(Weights(stored(ours)), tokens.numpy()) == expected


@pytest.mark.parametrize("risk", ["pet", "ttc"])
def test_a_reference_is_the_same_in_torch(bundled, risk):
    ours, histories = bundled.models.references[risk], bundled.sample(12, "dev", risk=risk)
    networks = trainable(ours.networks.kind, ours.risk, ours.networks.stored)
    theirs = ReferenceModel(ReferenceNetwork.fitted(networks), ours.warp)
    for one, other in zip(ours(histories), theirs(histories), strict=True):
        assert one.quantile([0.01, 0.5, 0.9]) == pytest.approx(other.quantile([0.01, 0.5, 0.9]), abs=1e-9)


def test_futures_are_the_same_on_a_torch_device(bundled):
    histories = bundled.sample(6, "dev")
    ours, theirs = (each.generate_many(histories, [0.2, 0.9]) for each in (bundled, cm.Library.open(device="cpu:0")))
    for one, other in zip(ours, theirs, strict=True):
        assert one.positions == pytest.approx(other.positions, abs=1e-6)
