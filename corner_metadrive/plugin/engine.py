"""MetaDrive's engine, started without its assets."""

from pathlib import Path

from metadrive.constants import RENDER_MODE_NONE
from metadrive.engine.asset_loader import AssetLoader
from metadrive.engine.base_engine import BaseEngine
from metadrive.engine.engine_utils import _fix_offscreen_rendering
from metadrive.utils import Config
from panda3d.core import GraphicsPipeSelection, loadPrcFileData

from corner_metadrive.errors import InputError

ONE_ENGINE = (
    "MetaDrive allows one engine in a process, so CornerPercentile-v0 and another MetaDrive env cannot be open "
    "together. Call close() on the one before you use the other, or run them in separate processes. To put corner "
    "cases into your own env, use cm.plugin.CornerEnvMixin."
)


def require_no_engine() -> None:
    if isinstance(BaseEngine.singleton, Engine):
        BaseEngine.singleton.tidy()
    if BaseEngine.singleton is not None:
        raise InputError(ONE_ENGINE)


class Engine(BaseEngine):
    """Physics, lidar, navigation and the top-down renderer need no assets; only MetaDrive's 3D cameras do."""

    def __init__(self, config: Config) -> None:
        require_no_engine()
        if not GraphicsPipeSelection.getGlobalPtr().getNumPipeTypes():
            raise InputError(
                "MetaDrive cannot start, because Panda3D found no graphics library (no display is needed). "
                "On Debian or Ubuntu, run `apt-get install libgl1`."
            )
        if config["_render_mode"] != RENDER_MODE_NONE:
            if not Path(AssetLoader.asset_path).exists() or AssetLoader.should_update_asset():
                raise InputError("MetaDrive's 3D cameras need its assets. Run `python -m metadrive.pull_asset`.")
            if config["image_observation"] and not config["use_render"]:
                _fix_offscreen_rendering()
        loadPrcFileData("", "transform-cache 0")  # no pose comes twice, so looking for it only costs time
        super().__init__(config)

    @staticmethod
    def try_pull_asset() -> None:
        """Never download."""

    def tidy(self) -> None:
        """Close, if no env that uses this engine is left. Only a shared engine can tell."""

    def step_physics_world(self) -> None:
        # With fixed substeps, Bullet reports each body where it was a substep ago: 0.8 m back at 40 m/s.
        self.physics_world.dynamic_world.doPhysics(self.global_config["physics_world_step_size"], 0)
