"""Scores and statistics as text, JSON and CSV."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from napari_c2fnet.evaluation.statistics import QUANTITIES, Statistics
from napari_c2fnet.evaluation.summary import Part, Summary
from napari_c2fnet.exchange.formats.csv import escape_formula
from napari_c2fnet.files import atomic_write

MEASURES = {
    "dice": "Dice",
    "iou": "IoU",
    "s_measure": "S-measure",
    "weighted_f": "Weighted F",
    "mae": "MAE",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "adaptive_f": "F, adaptive",
    "mean_f": "F, mean",
    "max_f": "F, maximum",
    "adaptive_e": "E, adaptive",
    "mean_e": "E, mean",
    "max_e": "E, maximum",
    "false_alarm_rate": "False-alarm rate",
    "fps": "Frames per second",
}
MOST_ROWS = 20


def measures_of(summary: Summary) -> dict[str, str]:
    """Those of `MEASURES` that apply to some model."""
    wholes = [result.whole for result in summary.results.values()]
    return {
        m: title for m, title in MEASURES.items() if any(w.means[m] is not None for w in wholes)
    }


def figure(part: Part, measure: str, sign: str = "") -> str:
    mean = part.means.get(measure)
    return "–" if mean is None else f"{mean:{sign}.{1 if measure == 'fps' else 3}f}"


def interval(part: Part, measure: str) -> str:
    ends = part.intervals.get(measure)
    return f"{ends[0]:.3f} to {ends[1]:.3f}" if ends else ""


def amount(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def weakest(summary: Summary, split: str, most: int) -> list[str]:
    """The values of a breakdown; of more than `most`, those where the first model does worst."""
    parts = next(iter(summary.results.values())).breakdowns[split]
    if len(parts) <= most:
        return list(parts)
    return sorted(parts, key=lambda value: parts[value].means["dice"] or 0)[:most]


def scores_text(summary: Summary) -> str:
    results = summary.results
    evaluation = summary.evaluation

    def cell(part: Part, measure: str, sign: str = "") -> str:
        ends = interval(part, measure)
        return figure(part, measure, sign) + f" ({ends})" * bool(ends)

    rows = [["Mean (95% interval)", "n", *results]]
    for measure, title in measures_of(summary).items():
        rows.append([title, "", *(cell(r.whole, measure) for r in results.values())])
    if len(results) > 1:
        gains = (cell(r.gain, "dice", "+") if r.gain else "" for r in results.values())
        rows.append(["Dice, less the first's", "", *gains])
    for split, parts in summary.splits.items():
        rows += [[], [f"Dice by {split}"]]
        for value in weakest(summary, split, MOST_ROWS):
            cells = (cell(r.breakdowns[split][value], "dice") for r in results.values())
            rows.append([f"  {value}", str(len(parts[value])), *cells])
        if len(parts) > MOST_ROWS:
            rows.append([f"  and {len(parts) - MOST_ROWS} that score higher"])
    rows[1][1] = str(len(evaluation.samples))
    title = f"{evaluation.dataset.name}: {len(evaluation.samples)} images"
    title += f" in {summary.group_count} groups" * any(summary.groups)
    return "\n\n".join([title, aligned(rows), *summary.notes])


def scores_json(summary: Summary) -> dict[str, Any]:
    """The first model's figures at the top; with several, each one's under "models" too."""

    def flat(part: Part) -> dict[str, Any]:
        return {"n": part.n, **part.means, "intervals": part.intervals}

    models = {}
    for name, result in summary.results.items():
        curves = summary.evaluation.runs[name].curves.round(6).tolist()
        models[name] = flat(result.whole) | {
            "breakdowns": {
                split: {value: flat(part) for value, part in parts.items()}
                for split, parts in result.breakdowns.items()
            },
            "curves": dict(zip(("precision", "recall", "f", "e"), curves, strict=True)),
        }
        if result.gain:
            models[name]["gain"] = flat(result.gain)
    shared = {
        "groups": summary.group_count,
        "stretch": summary.evaluation.settings.stretch,
        "notes": summary.notes,
        "problems": summary.evaluation.problems,
    }
    return next(iter(models.values())) | shared | ({"models": models} if len(models) > 1 else {})


def write_scores_csv(summary: Summary, target: Path) -> None:
    """One row for each model and image."""
    samples, runs = summary.evaluation.samples, summary.evaluation.runs
    splits = {split: parts for split, parts in summary.splits.items() if split != "group"}
    tags: list[dict[str, list[str]]] = [{split: [] for split in splits} for _ in samples]
    for split, parts in splits.items():
        for value, members in parts.items():
            for i in members:
                tags[i][split].append(value)
    # The mark at the start makes Excel read the names as UTF-8.
    with (
        atomic_write(target) as partial,
        partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        measures = next(iter(runs.values())).values
        writer.writerow(map(escape_formula, ["model", "image", "group", *measures, *splits]))
        for model, run in runs.items():
            for i, sample in enumerate(samples):
                names = map(escape_formula, (model, sample.name, summary.groups[i]))
                scores = ("" if math.isnan(v[i]) else f"{v[i]:.6f}" for v in run.values.values())
                facts = (escape_formula("; ".join(values)) for values in tags[i].values())
                writer.writerow([*names, *scores, *facts])


def statistics_text(statistics: Statistics) -> str:
    figures = statistics.as_json()
    title = f"{statistics.dataset.name}: {figures['n']} masks, {figures['empty']} of them empty"
    spreads = [["", "Least", "Median", "Mean", "Most"]]
    spreads += [
        [t, *map(amount, figures[q].values())] for q, t in QUANTITIES.items() if q in figures
    ]
    counts = [[name.capitalize(), str(n)] for name, n in figures["attributes"].items()]
    return "\n\n".join([title, aligned(spreads), aligned(counts)]).rstrip()


def aligned(rows: Sequence[Sequence[str]]) -> str:
    rows = [["".join(c if c.isprintable() else "?" for c in cell) for cell in row] for row in rows]
    count = max(map(len, rows), default=0)
    widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(count)]
    return "\n".join("   ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows)
