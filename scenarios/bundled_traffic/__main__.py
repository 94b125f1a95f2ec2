"""python -m scenarios.bundled_traffic OUT"""

import argparse
from pathlib import Path

from corner_metadrive.errors import InputError

from .recipe import make_traffic

parser = argparse.ArgumentParser(description="Simulate motorway traffic with SUMO, and write it in highD's layout.")
parser.add_argument("out", type=Path, help="a new folder")
parser.add_argument("--recordings", type=int, default=48, choices=range(1, 1000), metavar="1..999")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--workers", type=int, default=-1, help="default: one for each core")
try:
    make_traffic(**vars(parser.parse_args()))
except InputError as error:
    parser.error(str(error))
