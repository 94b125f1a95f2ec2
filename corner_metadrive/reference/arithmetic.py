"""What the networks' layers compute, on torch's tensors and on NumPy's arrays alike.

Training needs torch. A fitted network does not, which spares its users the import, and is quicker on a small batch.
So each function takes its layer's weights first: the torch module that holds them, or `Weights` with the same names.
A batch holds scenes of one vehicle count, so nothing is masked.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from corner_metadrive.scene import Floats

Array = Any  # NumPy's or torch's
Stored = Mapping[str, Floats]  # a network's weights, by their names in torch
HEADS = 4
EPSILON = 1e-5  # torch's, in layer norms


class Weights:
    """Stored weights, reached as those of their torch module are: `weights.feed[1][0].bias`."""

    def __init__(self, stored: Stored, convert: Callable[[Floats], Array] = np.asarray) -> None:
        for name in dict.fromkeys(key.partition(".")[0] for key in stored):
            setattr(self, name, convert(stored[name]) if name in stored else Weights(under(name, stored), convert))

    @classmethod
    def side_by_side(cls, networks: Sequence[Stored]) -> "Weights":
        """Of several networks, which then run in one pass. Their outputs have a new first axis."""
        stacked = {name: np.stack([network[name] for network in networks]) for name in networks[0]}
        return cls({name: each[:, None, None] if each.ndim == 2 else each for name, each in stacked.items()})

    def __getitem__(self, index: int) -> Any:
        return getattr(self, str(index))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(vars(self))))


def under(prefix: str, stored: Stored) -> dict[str, Floats]:
    return {key[len(prefix) + 1 :]: each for key, each in stored.items() if key.startswith(f"{prefix}.")}


def library_of(array: Array) -> Any:
    """NumPy or torch, for the functions that both have."""
    return np if isinstance(array, np.ndarray | np.generic) else sys.modules["torch"]


def standardized(weights: Any, rows: Array) -> Array:
    return (rows - weights.mean) / weights.spread


def mlp(weights: Any, rows: Array) -> Array:
    return linear(weights[2], _silu(linear(weights[0], rows)))


def attention(weights: Any, tokens: Array) -> Array:
    """A pre-norm Transformer block over tokens (..., tokens, width)."""
    projected = linear(weights.project[1], _normed(weights.project[0], tokens))
    heads = projected.reshape(-1, tokens.shape[-2], 3, HEADS, tokens.shape[-1] // HEADS).swapaxes(1, 3)
    read = _attended(heads[:, :, 0], heads[:, :, 1], heads[:, :, 2])
    tokens = tokens + linear(weights.merge, read.swapaxes(1, 2).reshape(tokens.shape))
    return tokens + mlp(weights.feed[1], _normed(weights.feed[0], tokens))


def with_ego(tokens: Array) -> Array:
    """Each vehicle's token with the ego's beside it."""
    return joined(tokens, tokens[..., :1, :])


def joined(tokens: Array, shared: Array) -> Array:
    """Each token with more columns, which are the same for all vehicles."""
    xp = library_of(tokens)
    return xp.concat([tokens, xp.broadcast_to(shared, (*tokens.shape[:-1], shared.shape[-1]))], axis=-1)


def sigmoid(values: Array) -> Array:
    if (xp := library_of(values)) is not np:
        return xp.sigmoid(values)
    return 1 / (1 + np.exp(np.minimum(-values, 700.0)))


# Torch has each of the rest as one operation, with its gradient.


def linear(weights: Any, rows: Array) -> Array:
    if (xp := library_of(rows)) is not np:
        return xp.nn.functional.linear(rows, weights.weight, weights.bias)
    product = rows.reshape(*weights.weight.shape[:-2], -1, rows.shape[-1]) @ weights.weight.mT
    product = product.reshape(*rows.shape[:-1], -1)
    product += weights.bias
    return product


def _silu(values: Array) -> Array:
    if (xp := library_of(values)) is not np:
        return xp.nn.functional.silu(values)
    divisor = np.maximum(values, -700.0)
    np.exp(np.negative(divisor, out=divisor), out=divisor)
    divisor += 1
    return np.divide(values, divisor, out=divisor)


def _normed(weights: Any, rows: Array) -> Array:
    width = rows.shape[-1]
    if (xp := library_of(rows)) is not np:
        return xp.nn.functional.layer_norm(rows, (width,), weights.weight, weights.bias, EPSILON)
    rows = rows - np.add.reduce(rows, -1, keepdims=True) / width
    rows *= (np.vecdot(rows, rows)[..., None] / width + EPSILON) ** -0.5
    rows *= weights.weight
    rows += weights.bias
    return rows


def _attended(query: Array, key: Array, value: Array) -> Array:
    if (xp := library_of(query)) is not np:
        return xp.nn.functional.scaled_dot_product_attention(query, key, value)
    shares = query @ key.mT
    shares -= np.maximum.reduce(shares, -1, keepdims=True)
    shares *= query.shape[-1] ** -0.5
    np.exp(shares, out=shares)
    shares /= np.add.reduce(shares, -1, keepdims=True)
    return shares @ value
