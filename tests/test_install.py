"""The package as users install it."""

import os
import site
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_importing_and_help_load_nothing_heavy():
    script = "import sys, corner_metadrive.cli.app as app; app.build(); print(*sys.modules)"
    assert not {"torch", "metadrive", "numba", "polars", "matplotlib"} & set(run(sys.executable, "-c", script).split())


def test_a_newer_python_is_told_what_to_do():
    script = "import sys, gymnasium; sys.version_info = (3, 12, 0); import corner_metadrive"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "python3.11 -m venv" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("importing", ["gymnasium", "typer", "polars"])
def test_ctrl_c_during_start_up_ends_quietly(tmp_path, importing):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sys.addaudithook(lambda event, of: event == 'import' and of[0] == {importing!r} and os.kill(os.getpid(), 2))"
    )
    command, env = [Path(sys.executable).with_name("corner"), "sweep"], os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.strip()) == (130, "")


def install(folder, requirement):
    """A new environment with the package, which borrows only its dependencies from this one."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-deps", requirement)
    packages = folder / "lib/python3.11/site-packages"
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    return packages / "corner_metadrive"


def content(package):
    return {path.relative_to(package) for path in package.rglob("*") if "__pycache__" not in path.parts}


@pytest.mark.extended
def test_a_read_only_install_with_no_network_sweeps_gates_and_renders(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT)
    installed, work, home = tmp_path / "env", tmp_path / "work", tmp_path / "home"
    from_wheel = install(installed, next(tmp_path.glob("*.whl")))
    assert content(from_wheel) == content(install(tmp_path / "from-git", f"git+{ROOT.as_uri()}"))
    work.mkdir()
    home.mkdir()
    script = """
        set -e
        for folder in "$1" "$2"; do mount --bind "$folder" "$folder"; mount -o remount,bind,ro "$folder"; done
        python -c 'import corner_metadrive; print(corner_metadrive.__file__)'
        corner sweep --histories 2 --draws 1 --workers 1 -o sweep
        corner test smoke --planner idm-mobil --workers 1 -o gate
        corner render sweep --size 320x180 -o worst.mp4
        mount --bind "$HOME" "$HOME"; mount -o remount,bind,ro "$HOME"
        python -c 'import corner_metadrive as cm; print("PET", cm.min_pet([[[0, 0]], [[9, 0]]], [[4, 2]] * 2).value)'
    """
    env = {"PATH": f"{installed / 'bin'}:{os.defpath}", "HOME": str(home)}
    isolated = ("unshare", "--map-root-user", "--mount", "--net", "sh", "-c", script, "sh")
    printed = run(*isolated, installed, site.getsitepackages()[0], cwd=work, env=env)
    assert printed.startswith(str(from_wheel))
    assert printed.endswith("PET 4.0\n")
    assert (work / "worst.mp4").stat().st_size > 10_000
    assert (work / "gate" / "report.html").is_file()
