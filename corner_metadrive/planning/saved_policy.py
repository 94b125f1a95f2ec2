"""A policy saved by stable-baselines3. Its file holds pickles, so it is trusted as a planner's source code is."""

from pathlib import Path
from typing import Any

from gymnasium import spaces

from corner_metadrive.episode.observation import action_space, observation_space
from corner_metadrive.errors import InputError
from corner_metadrive.planning import flat

ALGORITHMS = ("PPO", "A2C", "SAC", "TD3", "DDPG")


class SavedPolicy:
    """Acts deterministically, through whichever of the env's three observations the policy was trained on."""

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
        self.interface = interface
        seen, given = self._model.observation_space, self._model.action_space
        self._flat = interface == "corner" and seen.shape == (flat.SIZE,) and given == spaces.Box(-1.0, 1.0, (2,))
        if interface == "corner" and not self._flat and (seen, given) != (observation_space(), action_space()):
            raise InputError(
                f"{path} was trained neither on CornerPercentile-v0 nor on its Flat wrapper. If it was trained on "
                "MetaDrive's lidar observation, add --planner-arg interface=metadrive."
            )

    def act(self, obs: Any) -> Any:
        action, _ = self._model.predict(flat.flat_observation(obs) if self._flat else obs, deterministic=True)
        return flat.physical_action(action, obs) if self._flat else action
