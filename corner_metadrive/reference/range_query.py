"""The paper's reference: two temporal encoders, and a query for each range of the risk (paper 4.1 and A.2)."""

import numpy as np
import torch
from torch import Tensor, nn

from corner_metadrive.reference.arithmetic import HEADS
from corner_metadrive.reference.layers import Attention, mlp
from corner_metadrive.reference.network import ReferenceNetwork
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.measures import Risk
from corner_metadrive.scene import HISTORY_STATES, Floats

BINS = 64
WIDTH = 64
STREAM = HISTORY_STATES * 4
SCENE = 4  # the road's edges from the ego, its lanes, and the vehicle count


class TemporalEncoder(nn.Module):
    """Sums up one vehicle's states in a learned token."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(4, WIDTH)
        self.places = nn.Parameter(0.02 * torch.randn(HISTORY_STATES + 1, WIDTH))
        self.layers = nn.Sequential(Attention(WIDTH), Attention(WIDTH))

    def forward(self, streams: Tensor) -> Tensor:
        states = nn.functional.pad(self.embed(streams.reshape(-1, HISTORY_STATES, 4)), (0, 0, 1, 0))
        return self.layers(states + self.places)[:, 0].unflatten(0, streams.shape[:2])


class RangeQuery(ReferenceNetwork):
    kind = "range"
    ranges: Tensor

    def __init__(self, risk: Risk) -> None:
        super().__init__(risk, 2 * STREAM + 2 + SCENE)
        self.absolute, self.relative = TemporalEncoder(), TemporalEncoder()
        self.size, self.fuse = nn.Linear(2, WIDTH), nn.LayerNorm(WIDTH)
        self.context, self.pair = mlp(SCENE, WIDTH, WIDTH), mlp(4 * WIDTH, WIDTH, WIDTH)
        self.ego_token, self.range = mlp(2 * WIDTH, WIDTH, WIDTH), mlp(4, WIDTH, WIDTH)
        self.query, self.out = mlp(3 * WIDTH, WIDTH, WIDTH), mlp(3 * WIDTH, WIDTH, 1)
        self.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        bounds = torch.arange(-1, BINS + 2).clamp(0, BINS) / BINS
        atoms = torch.eye(BINS + 2)[:, [0, -1]]
        self.register_buffer("ranges", torch.cat([4 * torch.stack([bounds[:-1], bounds[1:]], 1) - 2, atoms], 1))

    def inputs(self, kinematics: Kinematics) -> Floats:
        k = kinematics
        states = np.concatenate([k.positions - k.positions[:, :1, -1:], k.velocities], axis=-1).reshape(*k.x.shape, -1)
        left = np.take_along_axis(k.lane_edges, k.lanes, axis=1)
        scene = [k.lane_edges[:, :1] - k.y[:, :1], left - k.y[:, :1], k.lanes, np.log1p(k.x.shape[1])]
        return np.dstack([states, states - states[:, :1], k.sizes, *(np.broadcast_to(s, k.x.shape) for s in scene)])

    def forward(self, inputs: Tensor) -> Tensor:
        """The masses of the zero atom, the bins and the cap atom (Eqs. 11 to 13)."""
        absolute, relative, sizes, scene = self.standardize(inputs).split([STREAM, STREAM, 2, SCENE], dim=-1)
        actors = self.fuse(self.absolute(absolute) + self.size(sizes))
        ego, context = actors[:, :1], self.context(scene[:, :1])
        relations = self.pair(_joined(ego, actors[:, 1:], self.relative(relative[:, 1:]), context))
        tokens = torch.cat([self.ego_token(_joined(ego, context)), relations], dim=1)
        queries = self.query(_joined(ego, context, self.range(self.ranges)[None]))
        return torch.softmax(self.out(_joined(ego, queries, self.read(queries, tokens)))[..., 0], dim=-1)

    def read(self, queries: Tensor, tokens: Tensor) -> Tensor:
        return self.attention(queries, tokens, tokens, need_weights=False)[0]

    def cdf(self, parameters: Tensor, values: Tensor) -> Tensor:
        """Eq. 14."""
        place = values / self.risk.cap * BINS
        index = place.long().clamp(max=BINS - 1)
        return parameters.cumsum(1).gather(1, index) + (place - index) * parameters.gather(1, index + 1)

    def loss(self, inputs: Tensor, by_vehicle: Tensor, ceiling: Tensor) -> Tensor:
        """Eq. 15, integrated exactly over the CDF's linear pieces."""
        value = by_vehicle.amin(1, keepdim=True)
        edges = torch.linspace(0, self.risk.cap, BINS + 1, device=value.device).expand(len(value), -1)
        knots = torch.cat([edges, value], dim=1).sort(dim=1).values
        levels, happened = self.cdf(self(inputs), knots), (knots[:, :-1] >= value).float()
        left, right = levels[:, :-1] - happened, levels[:, 1:] - happened
        return (knots.diff() * (left**2 + left * right + right**2)).sum(1) / (3 * self.risk.cap)


def _joined(*tokens: Tensor) -> Tensor:
    return torch.cat(torch.broadcast_tensors(*tokens), dim=-1)
