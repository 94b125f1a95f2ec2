"""The MetaDrive plugin: engine, road, scenario manager, mixin and policy adapter. Nothing else imports MetaDrive."""

from corner_metadrive.errors import InputError
from corner_metadrive.plugin.importing import import_metadrive

try:
    import_metadrive()
except ImportError as error:
    if ".so" not in str(error):
        raise
    raise InputError(
        f"MetaDrive needs a system library that is missing ({error}). On Debian or Ubuntu, run "
        "`apt-get install libgl1 libglib2.0-0`. Or do without MetaDrive: `--sim batched`, or `gym.make_vec`."
    ) from None

from corner_metadrive.plugin.manager import CornerScenarioManager
from corner_metadrive.plugin.mixin import CornerEnvMixin
from corner_metadrive.plugin.road import RoadManager
from corner_metadrive.supply.requests import Requests

__all__ = ["CornerEnvMixin", "CornerScenarioManager", "Requests", "RoadManager"]
