"""A policy saved by stable-baselines3. Its file holds pickles, so it is trusted as a planner's source code is."""

import pickle
from pathlib import Path
from typing import Any

from gymnasium import spaces

from corner_metadrive.episode.observation import action_space, observation_space
from corner_metadrive.errors import InputError
from corner_metadrive.planning import flat

ALGORITHMS = ("PPO", "A2C", "SAC", "TD3", "DDPG")


class SavedPolicy:
    """Acts deterministically, through the observation and the action that the policy was trained on."""

    def __init__(
        self, path: Path, algorithm: str = "PPO", interface: str = "corner", normalize: str | None = None
    ) -> None:
        """`normalize` is the file that `VecNormalize.save` wrote, if the policy was trained behind one."""
        if algorithm not in ALGORITHMS:
            raise InputError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}.")
        try:
            import stable_baselines3
        except ImportError:
            raise InputError("Saved policies need stable-baselines3: pip install 'corner-metadrive[sb3]'.") from None
        try:
            self._model = getattr(stable_baselines3, algorithm).load(path, device="cpu")
        except (TypeError, AttributeError, KeyError, ValueError, AssertionError) as error:
            raise InputError(
                f"{path} is not a saved {algorithm} model ({error}). If another algorithm made it, "
                "name that with --planner-arg algorithm=SAC."
            ) from None
        self.interface, self._space = interface, observation_space()
        trained_on = self._model.observation_space.shape, self._model.action_space
        self._flat = trained_on == ((flat.SIZE,), spaces.Box(-1.0, 1.0, (2,)))
        self._flattened = trained_on == ((spaces.flatdim(self._space),), action_space())
        if (self._flat or self._flattened) == (interface == "metadrive"):
            raise InputError(
                f"{path} does not fit the {interface} interface. Train on cm.Flat(env) or FlattenObservation(env); "
                "or, for MetaDrive's lidar observation and no other, add --planner-arg interface=metadrive."
            )
        self._normalizer = None if normalize is None else _load_normalizer(Path(normalize), self._model)
        if self._normalizer is None and self._model._last_obs is not None and not self._is_raw(self._model._last_obs):
            raise InputError(
                f"{path} was trained on normalized observations, and their statistics are not in it. Save them with "
                "VecNormalize.save('vecnormalize.pkl'), and add --planner-arg normalize=vecnormalize.pkl."
            )

    def _is_raw(self, batch: Any) -> bool:
        """The file has no flag for normalizing, but it keeps the last observations that training saw."""
        if self._flat:
            return bool((batch[:, flat.SIZE - 7 * flat.NEAREST] == 1).all())  # the nearest vehicle is always present
        if not self._flattened:
            return bool((batch >= 0).all() and (batch <= 1).all())
        return bool((batch == 1).any(axis=1).all())  # `valid` holds ones

    def act(self, obs: Any) -> Any:
        seen = (
            flat.flat_observation(obs) if self._flat else spaces.flatten(self._space, obs) if self._flattened else obs
        )
        if self._normalizer is not None:
            seen = self._normalizer.normalize_obs(seen)
        action, _ = self._model.predict(seen, deterministic=True)
        return flat.physical_action(action, obs) if self._flat else action


def _load_normalizer(path: Path, model: Any) -> Any:
    from stable_baselines3.common.vec_env import VecNormalize

    if not path.expanduser().is_file():
        raise InputError(f"The file of normalizing statistics, {path}, does not exist.")
    normalizer = pickle.loads(path.expanduser().read_bytes())
    if not isinstance(normalizer, VecNormalize) or normalizer.observation_space != model.observation_space:
        raise InputError(f"{path} is not what VecNormalize.save wrote for this policy's observations.")
    return normalizer
