"""A verdict as text, as Markdown and as JUnit XML."""

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from junitparser import Error, Failure, JUnitXml, TestCase, TestSuite

from corner_metadrive.errors import printable
from corner_metadrive.gate.verdict import Case, Comparison, grouped
from corner_metadrive.runs.folder import SUMMARY, holds_our_summary
from corner_metadrive.storage import write_whole
from corner_metadrive.text_table import text_table

ON_SCREEN, IN_FILES = 10, 200  # episodes in a list; verdict.json has them all


def as_text(comparison: Comparison) -> str:
    lead = [*filter(None, [comparison.not_run]), *_patterns(comparison)]
    lines = [*lead, ""] if lead else []
    lines += [
        *comparison.notices,
        *_not_held(comparison),
        comparison.extent,
        "",
        text_table(comparison.header, comparison.rows),
    ]
    for title, cases in _sections(comparison):
        lines += ["", f"{title}:", *(f"  {line}" for line in _listed(cases, ON_SCREEN))]
    # The strongest pattern again, since the first lines have scrolled away by now.
    return printable("\n".join([*lines, "", *_patterns(comparison)[:1], comparison.headline, *_advised(comparison)]))


def as_markdown(comparison: Comparison) -> str:
    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [f"### {_escaped(comparison.headline)}", ""]
    lines += [line for text in _patterns(comparison) for line in (f"**{_escaped(text)}**", "")]
    lines += [_escaped(comparison.extent), ""]
    for advice in comparison.advice:
        lines += [_escaped(advice.text), "", *(f"    {line}" for line in "\n".join(advice.commands).splitlines()), ""]
    lines += [row(comparison.header), row(["---", *["--:"] * (len(comparison.header) - 1)])]
    lines += [row([*cells, verdict if verdict == "pass" else f"**{verdict}**"]) for *cells, verdict in comparison.rows]
    for title, cases in _sections(comparison):
        # An indented block, which no text inside it can close.
        block = "\n".join(_listed(cases, IN_FILES)).splitlines()
        lines += ["", f"#### {title}", "", *(f"    {line}" for line in block)]
    lines += [
        "",
        "#### Notes",
        "",
        *(f"- {_escaped(notice)}" for notice in (*comparison.notices, *_not_held(comparison))),
    ]
    return printable("\n".join(lines)) + "\n"


def as_junit(comparison: Comparison) -> bytes:
    """A test case for each check. An inconclusive one is an error, since CI shows skipped tests as green."""
    suite = TestSuite(printable(f"corner {comparison.suite}"))
    suite.add_property("planner", printable(comparison.planner))
    for number, text in enumerate(_patterns(comparison), 1):
        suite.add_property(f"pattern {number}", text)
    for check, cells in zip(comparison.checks, comparison.rows, strict=True):
        case = TestCase(check.name, suite.name)
        figures = ", ".join(
            f"{name} {cell}" for name, cell in zip(comparison.header[1:], cells[1:], strict=True) if cell
        )
        case.system_out = printable("\n".join([figures, *comparison.notices]))
        if check.verdict != "pass":
            message = " ".join([*_patterns(comparison)[:1], f"{check.label}: {figures}"])
            result = (Failure if check.verdict == "fail" else Error)(message, check.verdict)
            lines = [
                *_patterns(comparison),
                comparison.headline,
                *_advised(comparison),
                *_listed(check.cases, IN_FILES),
            ]
            result.text = printable("\n".join(lines))
            case.result = [result]
        suite.add_testcase(case)
    return _xml(suite)


def _xml(suite: TestSuite) -> bytes:
    document = JUnitXml()
    document.add_testsuite(suite)
    document.update_statistics()
    return bytes(document.tostring())


def write_verdict(comparison: Comparison, folder: Path) -> None:
    """Put verdict.json and summary.md in a run's folder."""
    comparison.save(folder)
    if (folder / SUMMARY).exists() and not holds_our_summary(folder):
        print(f"{folder / SUMMARY} is not ours, so it was left as it is.", file=sys.stderr)
    else:
        write_whole(folder / SUMMARY, as_markdown(comparison).encode())


def write_junit(comparison: Comparison, file: Path) -> None:
    write_whole(file, as_junit(comparison))


def withdraw_verdict(folder: Path | None, junit: Path | None, reason: str) -> None:
    """Make the files that CI publishes say that there is no verdict, in place of what an earlier command wrote."""
    reason = printable(reason)
    if folder is not None and holds_our_summary(folder):
        earlier = "The other files in this folder are those of an earlier command."
        with suppress(OSError):  # `compare` also takes a run that is read-only
            write_whole(folder / SUMMARY, f"### NO VERDICT: {_escaped(reason)}\n\n{earlier}\n".encode())
    if junit is not None:
        suite, case = TestSuite("corner"), TestCase("verdict", "corner")
        case.result = [Error(f"No verdict: {reason}", "no verdict")]
        suite.add_testcase(case)
        write_whole(junit, _xml(suite))


def _patterns(comparison: Comparison) -> list[str]:
    return [pattern.text for pattern in comparison.patterns]


def _not_held(comparison: Comparison) -> list[str]:
    return [f"Situations that no episode held: {', '.join(comparison.not_held)}."] if comparison.not_held else []


def _advised(comparison: Comparison) -> list[str]:
    return [line for each in comparison.advice for line in (each.text, *(f"  {command}" for command in each.commands))]


def _sections(comparison: Comparison) -> list[tuple[str, Sequence[Case]]]:
    failures = "Failures" if comparison.baseline is None else "New failures"
    sections: list[tuple[str, Sequence[Case]]] = [
        (f"{failures} ({len(comparison.failures):,})", comparison.failures),
        (f"Fixed since the baseline ({len(comparison.fixes):,})", comparison.fixes),
        ("Where to look", [case for check in comparison.checks if check.unit for case in check.cases]),
    ]
    return [(title, cases) for title, cases in sections if cases]


def _listed(cases: Sequence[Case], most: int) -> list[str]:
    groups, lines = grouped(cases), []
    for case, *alike in groups[:most]:
        lines += [f"{case.episode_id}{f' and {len(alike):,} like it' * bool(alike)}: {case.what}", f"  {case.replay}"]
    rest = sum(map(len, groups[most:]))
    return lines + [f"and {rest:,} more, in the run's verdict.json"] * bool(rest)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|~#$@]", r"\\\g<0>", " ".join(text.split()))
