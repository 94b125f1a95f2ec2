"""A policy saved by stable-baselines3. Its file holds pickles, so it is trusted as a planner's source code is."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from corner_metadrive.errors import InputError, check_choice
from corner_metadrive.planning import flat
from corner_metadrive.sim.observation import observation_space
from corner_metadrive.sim.vehicle import MAX_STEERING

ALGORITHMS = ("PPO", "A2C", "SAC", "TD3", "DDPG")
SPACE = observation_space()


class View(NamedTuple):
    """A form of the observation that a policy may have been trained on."""

    observe: Callable[[Any], Any]
    is_raw: Callable[[Any], bool]  # whether a batch of them shows something that normalizing would have undone


def _is_raw_dict(batch: dict[str, Any]) -> bool:
    _, _, vx, vy, heading, _, _ = batch["ego"].T
    moves_as_it_points = np.allclose(vx * np.sin(heading), vy * np.cos(heading), atol=1e-4)
    sizes = np.concatenate([batch["ego"][:, 5:], batch["others"][..., 5:][batch["valid"] > 0]])
    return bool(moves_as_it_points and (sizes > 0).all() and (batch["desired_speed"] > 1).all())


LIDAR = View(lambda obs: obs, lambda batch: ((batch >= 0) & (batch <= 1)).all())
# The nearest vehicle's flag is 1, or 0 if the sensors saw none.
FLAT = View(flat.flat_observation, lambda batch: set(batch[:, flat.SIZE - 7 * flat.NEAREST]) <= {0, 1})


class SavedPolicy:
    """Acts deterministically, through the observation and the action that the policy was trained on."""

    def __init__(
        self, path: Path, algorithm: str = "PPO", interface: str = "corner", normalize: str | None = None
    ) -> None:
        """`normalize` is the file that `VecNormalize.save` wrote, if the policy was trained behind one."""
        check_choice("algorithm", algorithm, ALGORITHMS)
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
        view = _view_of(self._model)
        if view is None or (view is LIDAR) != (interface == "metadrive"):
            raise InputError(
                f"{path} does not fit the {interface} interface. Train on the env itself, cm.Flat(env) or "
                "FlattenObservation(env); or, for MetaDrive's lidar observation and no other, add "
                "--planner-arg interface=metadrive."
            )
        self.interface, self._view = interface, view
        self._memory: Any = None  # of a recurrent policy
        self._normalizer = None if normalize is None else _load_normalizer(Path(normalize), self._model)
        # The file has no flag for normalizing, but it keeps the last observations that training saw.
        last_seen = self._model._last_obs
        if self._normalizer is None and last_seen is not None and not self._view.is_raw(last_seen):
            raise InputError(
                f"{path} was trained on normalized observations, and their statistics are not in it. Save them with "
                "VecNormalize.save('vecnormalize.pkl'), and add --planner-arg normalize=vecnormalize.pkl."
            )

    def reset(self) -> None:
        self._memory = None

    def act(self, obs: Any) -> Any:
        seen = self._view.observe(obs)
        if self._normalizer is not None:
            seen = self._normalizer.normalize_obs(seen)
        action, self._memory = self._model.predict(seen, state=self._memory, deterministic=True)
        return flat.physical_action(action, obs) if self._view is FLAT else action


def _view_of(model: Any) -> View | None:
    seen, actions = model.observation_space, model.action_space
    if (seen.shape, actions) == ((flat.SIZE,), spaces.Box(-1.0, 1.0, (2,))):
        return FLAT
    if actions.shape != (2,) or not np.isclose(actions.high[1], MAX_STEERING):  # its pedals may be any vehicle's
        return None if isinstance(seen, spaces.Dict) else LIDAR
    if isinstance(seen, spaces.Dict):
        fits = all(name in SPACE.spaces and SPACE[name].shape == each.shape for name, each in seen.items())
        whole = View(lambda obs: {name: obs[name] for name in seen.spaces}, _is_raw_dict)
        return whole if fits and SPACE.keys() - seen.keys() <= {"vehicle"} else None
    # `vehicle` comes last, so a policy that was trained without it gets the beginning. `lanes` holds a one.
    if seen.shape not in ((spaces.flatdim(SPACE),), (spaces.flatdim(SPACE) - spaces.flatdim(SPACE["vehicle"]),)):
        return None
    return View(
        lambda obs: np.asarray(spaces.flatten(SPACE, obs))[: seen.shape[0]],
        lambda batch: (batch == 1).any(axis=1).all(),
    )


def _load_normalizer(path: Path, model: Any) -> Any:
    from stable_baselines3.common.vec_env import VecNormalize

    if not path.expanduser().is_file():
        raise InputError(f"The file of normalizing statistics, {path}, does not exist.")
    normalizer = pickle.loads(path.expanduser().read_bytes())
    if not isinstance(normalizer, VecNormalize) or normalizer.observation_space != model.observation_space:
        raise InputError(f"{path} is not what VecNormalize.save wrote for this policy's observations.")
    return normalizer
