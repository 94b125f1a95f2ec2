"""What a log, which is no terminal, is told."""

import re
import time

import pytest

from corner_metadrive import progress


@pytest.fixture
def wait_for(capsys, monkeypatch):
    monkeypatch.setattr(progress, "INTERVAL", 0.01)

    def wait(line):
        told, deadline = "", time.monotonic() + 60
        while not re.search(line, told, re.MULTILINE):
            assert time.monotonic() < deadline, told
            time.sleep(0.01)
            told += capsys.readouterr().err

    return wait


def test_a_log_hears_of_the_innermost_work_while_one_item_takes_long(wait_for):
    with progress.never_silent("corner"):
        for item in progress.tracked(range(1500), "Driving [all]"):
            if item == 1200:
                wait_for(r"^Driving \[all\]: 1,200 of 1,500, after 0:00:\d\d$")
        wait_for("^Driving .*: 1,500 of 1,500")
        wait_for("^corner: working, after")


def test_it_falls_silent_after_an_error_and_when_asked(wait_for, capsys):
    with pytest.raises(ZeroDivisionError):
        list(progress.tracked((1 / n for n in (1, 0)), "Dividing"))
    time.sleep(0.1)
    capsys.readouterr()
    for _ in progress.tracked(range(3), "Quiet", show=False):
        time.sleep(0.03)
    assert capsys.readouterr() == ("", "")
