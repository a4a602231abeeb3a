"""The results, and their Markdown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

HEADING = ("| Row | Measure | Stackreel | Peer | Ratio (least to most) | Target | Result | Also |\n"
           "|---|---|---|---|---|---|---|---|")


def rounded(number: float) -> str:
    """Three significant digits, and no exponent."""
    digits = math.floor(math.log10(abs(number))) + 1 if number else 1
    return f"{round(number, 3 - digits):,.{max(0, 3 - digits)}f}"


def typical(values: Sequence[float], unit: str, factor: float = 1) -> str:
    return f"{rounded(median(values) * factor)} {unit}"


@dataclass
class Figure:
    """One line of the table. `ours` and `theirs` have a value for each round."""
    measure: str
    unit: str
    ours: Sequence[float]
    peer: str
    theirs: Sequence[float]
    target: float
    at_least: bool = False
    also: str = ""

    def markdown(self, row: str) -> str:
        ratios = [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]
        ratio = median(ratios)
        met = ratio >= self.target if self.at_least else ratio <= self.target
        cells = [row, self.measure, typical(self.ours, self.unit),
                 f"{self.peer}: {typical(self.theirs, self.unit)}",
                 f"**{rounded(ratio)}** ({rounded(min(ratios))} to {rounded(max(ratios))})",
                 f"{'≥' if self.at_least else '≤'} {self.target:g}",
                 "met" if met else "**missed**", self.also]
        return f"| {' | '.join(cells)} |"


def failure_markdown(row: str, reason: str) -> str:
    reason = " ".join(reason.replace("|", "\\|").split())
    return f"| {row} | | | | | | **failed** | {reason} |"
