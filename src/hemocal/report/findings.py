"""The report's judgements, in plain words. Only method `auto` speaks for the study."""

import math
from dataclasses import dataclass
from typing import Literal

from hemocal.report import tables
from hemocal.report.tables import Entry, Summary
from hemocal.report.wording import listing, number

MOST_RHAT, LEAST_ESS = 1.01, 400
SLIGHT = 0.05  # a Hellinger distance: as if the posterior moved by a seventh of its standard deviation
NEGLIGIBLE = 0.25  # of a measurement's standard deviation


@dataclass(frozen=True)
class Finding:
    level: Literal["good", "note", "caution", "bad"]
    headline: str
    detail: str = ""


def targets_met(summary: Summary) -> Finding:
    measured = [target for target in tables.targets(summary) if target.measured]
    missed, barely = ([t.name for t in measured if t.verdict == word] for word in ("missed", "barely met"))
    if not summary["fits"]:
        return Finding("bad", "The targets were not met.", f"Missed: {listing(missed)}." if missed else "")
    if missed:
        return Finding(
            "caution",
            f"The recommended values miss {listing(missed)}.",
            "Other values in the allowed ranges come close enough, so check the ranges and the measurement.",
        )
    headline = "The target was met." if len(measured) == 1 else f"All {len(measured)} targets were met."
    return (
        Finding("note", headline, f"Only barely: {listing(barely)}.") if barely else Finding("good", headline)
    )


def informed(summary: Summary) -> Finding:
    parameters = summary["parameters"]
    hardly, partly = (
        [p["name"] for p in parameters if tables.how_informed(p) == word] for word in ("hardly", "partly")
    )
    if hardly:
        return Finding(
            "note",
            f"The data say little about {listing(hardly)}.",
            "There the interval mostly repeats the range that was assumed, and the value is no finding.",
        )
    if partly:
        return Finding("note", f"The data only partly informed {listing(partly)}.")
    return Finding("good", f"The data informed {'every' if len(parameters) > 1 else 'the'} parameter.")


def checks(summary: Summary) -> list[Finding]:
    """Everything that bears on whether to trust the answer."""
    found = [_convergence(summary), _emulator(summary), _confirmation(summary), _bounds(summary)]
    notes = [Finding("note", "", note) for note in summary["notes"]]
    return [*filter(None, found), *filter(None, map(_failures, summary["runs"])), *notes]


def trust(summary: Summary) -> Finding:
    concerns = " ".join(check.headline for check in checks(summary) if check.level in ("caution", "bad"))
    if not summary["fits"]:
        return Finding("bad", "Do not use these values.", f"They do not fit the measurements. {concerns}")
    if summary["stand_in"]:
        return Finding(
            "caution",
            "This is a rehearsal with the stand-in, not a result for a patient.",
            concerns or "Apart from that, the checks raise no concern.",
        )
    if concerns:
        return Finding("caution", "Use these values with care.", concerns)
    return Finding("good", "The checks raise no concern.")


def another_run(summary: Summary) -> Finding | None:
    if not (outlook := summary["outlook"]):
        return None
    another, tolerance = f"Another {tables.run_name(summary)}", outlook["tolerance"]
    errors, more = outlook["hellinger_after_more_runs"], outlook["runs_worth_buying"]
    if errors[0] < tolerance:
        return Finding("good", f"{another} is not worth it.", "It would hardly move the answer.")
    if errors[more] < tolerance:
        detail = f"About {more} more should settle the answer."
        return Finding("note" if errors[0] < SLIGHT else "caution", f"{another} is worth it.", detail)
    first, last = (1 - errors[runs] / errors[0] for runs in (min(1, more), more))
    detail = f"One more would cut the emulator's effect on the answer by about {first:.0%}, and {more} by {last:.0%}."
    if errors[0] < SLIGHT:
        return Finding("note", f"{another} would help only a little.", detail)
    return Finding(
        "caution", f"{another} is worth it{', but many are needed' if first < 0.1 else ''}.", detail
    )


def agreement(quantity: Entry, observation: Entry) -> str:
    """How the confirming run's result compares with what was predicted for it."""
    if None in (quantity["predicted"], quantity["result"]):
        return "not predicted"
    gap = abs(quantity["result"] - quantity["predicted"])
    if gap <= tables.MISSED * (quantity["predicted_std"] or 0):
        return "agrees"
    return "close enough" if gap <= NEGLIGIBLE * (observation["observed_std"] or 0) else "differs"


def _convergence(summary: Summary) -> Finding:
    answer = summary["methods"]["auto"]
    rhat = max(answer["rhat"])
    ess = min(answer["ess_bulk"] + answer["ess_tail"])
    detail = f"The draws count as {ess:,.0f} independent ones or more, and R-hat is at most {rhat:.3f}."
    if rhat < MOST_RHAT and ess >= LEAST_ESS:
        return Finding("good", "The sampler converged.", detail)
    wanted = f"Look for {LEAST_ESS} draws and an R-hat below {MOST_RHAT}."
    return Finding("caution", "The sampler stopped early.", f"{detail} {wanted}")


def _emulator(summary: Summary) -> Finding | None:
    if not (outlook := summary["outlook"]):
        return None
    error, tolerance = outlook["hellinger_after_more_runs"][0], outlook["tolerance"]
    # Two normal distributions of equal spread are this far apart when their means differ by `shift`.
    shift = math.sqrt(-8 * math.log1p(-(min(error, 0.99) ** 2)))
    detail = (
        f"An emulator fills in between the runs. Its error is expected to matter as "
        f"much as moving the answer by {number(shift, digits=2)} standard deviations (Hellinger distance "
        f"{number(error, digits=2)}, tolerance {tolerance:g}). The intervals allow for it."
    )
    if error < tolerance:
        return Finding("good", "The emulator is accurate enough.", detail)
    if error < SLIGHT:
        return Finding("note", "The emulator's error has a slight effect.", detail)
    return Finding("caution", "The emulator's error still affects the answer.", detail)


def _confirmation(summary: Summary) -> Finding | None:
    run, confirming = tables.run_name(summary, made=True), summary["confirming_run"]
    if not confirming:
        detail = "To have one made, set design.max_runs above design.runs."
        return (
            Finding("note", f"No {run} has confirmed these values.", detail)
            if tables.high_runs(summary)
            else None
        )
    verdicts = [
        (observation["entry"], agreement(quantity, observation))
        for quantity, observation in zip(confirming["quantities"], summary["observations"], strict=True)
    ]
    if confirming["stale"]:
        return Finding(
            "note",
            "The confirming run is stale.",
            "The recommended values have moved since it was made. Raise design.max_runs for a new one.",
        )
    if differing := list(dict.fromkeys(name for name, verdict in verdicts if verdict == "differs")):
        return Finding(
            "caution",
            "The confirming run differed from its prediction.",
            f"The emulator was too sure of {listing(differing)}. It has since learnt from that run.",
        )
    if all(verdict == "not predicted" for _, verdict in verdicts):
        return Finding("note", f"A {run} was made at the recommended values, for other observations.")
    return Finding("good", f"A {run} at the recommended values confirmed the prediction.")


def _bounds(summary: Summary) -> Finding | None:
    def presses(parameter: Entry) -> bool:
        outermost = abs(tables.place_in_prior(parameter, parameter["median"]) - 0.5) > 0.4
        bounds = [bound for bound in parameter["prior_bounds"] if bound is not None]
        return outermost and any(abs(bound - parameter["mean"]) < 2 * parameter["std"] for bound in bounds)

    if not (names := [parameter["name"] for parameter in summary["parameters"] if presses(parameter)]):
        return None
    return Finding(
        "caution",
        f"The allowed range cuts off {listing(names)}.",
        "The data would go further, so the interval is too narrow unless that limit is certain.",
    )


def _failures(books: Entry) -> Finding | None:
    if not (failed := books["failed"]):
        return None
    headline = f"{failed} of {failed + books['done']} runs of the model '{books['model']}' failed."
    if books["failures_gather"]:
        return Finding("caution", headline, books["failures_gather"])
    pattern = " No pattern was found among the failures." if failed > 1 else ""
    return Finding("note", headline, f"The answer rests on the others.{pattern}")
