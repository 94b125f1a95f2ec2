"""python -m benchmarks.quality RECORDINGS LIBRARY [LIBRARY]"""

import argparse
from pathlib import Path

from corner_metadrive.errors import InputError
from corner_metadrive.library.library import Library

from .study import Study
from .workshop import Workshop

TABLES = range(1, 7)
LEGEND = """\
Each cell is our figure, then the paper's [in brackets]. Those are on highD, so on other traffic they are only context.
The paper does not give its pooled history features or RADE's risk level. Here kNN and the forest pool the features of
our own reference, and RADE's level is the logarithm of the PET.
Table 6 is driven and measured by the paper's rules, so it differs from `corner sweep`."""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Print Tables 1 to 6, with baselines, beside the paper's values.")
    add = parser.add_argument
    add("recordings", type=Path, help="what the libraries were fitted on; the baselines are trained on the same clips")
    add("libraries", nargs="+", help="a library folder or 'bundled'; then, if you have it, one of the other recipe")
    add("--tables", nargs="+", type=int, choices=TABLES, default=TABLES)
    add("--split", choices=("test", "dev"), default="test")
    add("--histories", type=int, default=96)
    add("--draws", type=int, default=3)
    add("--seed", type=int, default=0, help="another gives other histories and draws")
    add("--risk-aware", action="store_true", help="add the first library after the paper's last training stage")
    add("--epochs", type=int, help="at most, for each Transformer reference; the paper has 80")
    add("--steps", type=int, help="at most, for each generator")
    add("--work", type=Path, default="data/baselines", help="keeps the trained weights; delete it after a code change")
    given = parser.parse_args(arguments)
    try:
        library, *others = map(Library.open, given.libraries)
        workshop = Workshop(given.recordings, library, given.work, given.epochs, given.steps)
        study = Study(workshop, others, given.risk_aware, given.split, given.histories, given.draws, given.seed)
        print(*library.notices, LEGEND, sep="\n")
        print(f"The {given.split} pool: {given.histories} histories, {given.draws} draws, seed {given.seed}.")
        for cap, what in ((given.epochs, "epochs for a Transformer reference"), (given.steps, "steps for a generator")):
            if cap:
                print(f"Training here was capped at {cap} {what}, which may make it look worse than it is.")
        for number in given.tables:
            print(f"\n{study.table(number)}", flush=True)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
