"""MetaDrive works as ever, though we put off some of its imports."""

import subprocess
import sys

import seaborn

from corner_metadrive.plugin.importing import _color_palette

DRIVE = """
import sys
import gymnasium
import corner_metadrive as cm
{first}
from metadrive.policy.expert_policy import ExpertPolicy
from metadrive.scenario import utils
from metadrive.utils import math
print("torch" in sys.modules, file=sys.stderr)
env = gymnasium.make("CornerPercentile-v0", policy=ExpertPolicy)
env.reset(seed=0)
print([env.step((0, 0))[1] for _ in range(3)], math.interp1d([0, 1], [0, 4])(0.5))
import matplotlib.pyplot, metadrive, pickle, seaborn
assert metadrive.examples.ppo_expert.expert and pickle.dumps(metadrive.examples.expert)
assert utils.plt.rcParams is matplotlib.pyplot.rcParams and seaborn.__file__
"""


def test_the_palette_is_seaborns():
    assert _color_palette("colorblind") == list(seaborn.color_palette("colorblind"))
    assert _color_palette("deep", 3) == seaborn.color_palette("deep", 3)


def test_the_expert_and_the_helpers_give_the_same_whoever_imports_metadrive_first():
    ours, stock = (
        subprocess.run([sys.executable, "-c", DRIVE.format(first=first)], capture_output=True, text=True, check=True)
        for first in ("cm.plugin", "import metadrive")
    )
    assert ours.stdout == stock.stdout
    assert ours.stdout.endswith(" 2.0\n")
    assert (ours.stderr.split()[0], stock.stderr.split()[0]) == ("False", "True")
