"""A policy saved by stable-baselines3. Its file holds pickles, so it is trusted as a planner's source code is."""

from pathlib import Path
from typing import Any

from gymnasium import spaces

from corner_metadrive.episode.observation import action_space, observation_space
from corner_metadrive.errors import InputError
from corner_metadrive.planning import flat

ALGORITHMS = ("PPO", "A2C", "SAC", "TD3", "DDPG")


class SavedPolicy:
    """Acts deterministically, through the observation and the action that the policy was trained on."""

    def __init__(self, path: Path, algorithm: str = "PPO", interface: str = "corner") -> None:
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

    def act(self, obs: Any) -> Any:
        seen = (
            flat.flat_observation(obs) if self._flat else spaces.flatten(self._space, obs) if self._flattened else obs
        )
        action, _ = self._model.predict(seen, deterministic=True)
        return flat.physical_action(action, obs) if self._flat else action
