"""Made-up inputs of the report, of any size, with every section filled."""

import numpy as np

from hemocal.emulators.networks import Manifold
from hemocal.report.data import Anatomy, Band, PlotData
from hemocal.solvers.derived import Surface


def statistics(centre, std):
    ends = {"5%": centre - 1.645 * std, "95%": centre + 1.645 * std}
    return {"recommended": centre, "mean": centre, "median": centre, "std": std, **ends}


def make_summary(outlets=2, observations=2, name="x"):
    """A study in good order. Every name that a user chooses begins with `name`."""
    caps, quantities = (
        [f"{name}_{word}{k}" for k in range(n)] for word, n in (("cap", outlets), ("q", observations))
    )
    prior = {"prior": "log-uniform", "prior_bounds": [0.5, 2], "prior_90%": [0.536, 1.866]}
    method = {
        **dict.fromkeys(("hellinger", "kl", "training_seconds", "sampling_seconds", "acceptance"), 0.25),
        **dict.fromkeys(("ess_bulk", "ess_tail"), (5000.0,) * outlets),
        "rhat": [1.002] * outlets,
        "covariance_diagonal": [0.01] * outlets,
        "covariance_trace": 0.01 * outlets,
        "fits": True,
        "emulator": "refit",
        "held_out_rmse": [0.1] * observations,
        "candidates": {"refit": 0.004, "cokriging": 0.02},
        "chains": 4,
        "draws": 100,
    }
    models = {"high": 5, f"{name}_1d": 20, "low": 256}
    return {
        "solver": "svmultiphysics",
        "stand_in": False,
        "fits": True,
        "problems": [],
        "notes": [f"A note on {name}."],
        "parameters": [
            {"name": cap, "unit": "factor", "informed": 0.9, **prior, **statistics(1, 0.1)} for cap in caps
        ],
        "values": [
            {"block": cap, "key": key, "unit": unit, "in_file": size, **statistics(size, size / 10)}
            for cap in caps
            for key, unit, size in (
                ("C", "cm^5/dyn", 2e-5),
                ("Rd", "dyn*s/cm^5", 4000),
                ("Rp", "dyn*s/cm^5", 400),
            )
        ],
        "observations": [
            {"name": q, "entry": q, "meaning": f"max pressure at {caps[0]}", "statistic": "max", "time": None}
            | {"unit": "mmHg", "observed": 120, "observed_std": 2, "misfit": 0.5, **statistics(121, 2)}
            for q in quantities
        ],
        "confirming_run": {
            "stale": False,
            "quantities": [
                {"name": q, "unit": "mmHg", "predicted": 121, "predicted_std": 0.1, "result": 121.1}
                for q in quantities
            ],
        },
        "outlook": {
            "runs_used": 5,
            "hellinger_after_more_runs": [0.004],
            "tolerance": 0.01,
            "runs_worth_buying": 0,
        },
        "reference_method": "auto",
        "methods": {"auto": method, "D": method | {"emulator": "D"}},
        "predictions": [
            {
                "name": name,
                "meaning": name,
                "unit": "mmHg",
                "under": "posterior",
                "threshold": 5,
                "probability": 0.16,
            }
            | {"mean": 4, "std_error": 0.1, "spread": 1, "interval": [2.4, 5.6], "gain": 3, "helped": True}
            | {
                "first_order": dict.fromkeys(caps, 0.9 / outlets),
                "total_order": dict.fromkeys(caps, 1 / outlets),
            }
            | {"runs": models}
            | {
                "graphs": [
                    {"edges": [["low", "high"], [f"{name}_1d", "high"]], "probability": 0.75},
                    {"edges": [["low", f"{name}_1d"], [f"{name}_1d", "high"]], "probability": 0.2},
                    {"edges": [], "probability": 0.0},
                ]
            }
        ],
        "runs": [
            {"model": "high", "is_3d": True, "budget": 6, "done": 5, "failed": 1, "purposes": {"design": 6}}
            | {"core_hours": 1200, "cycles": 15, "core_hours_per_run": 200, "failures_gather": None}
            | {"failures": [{"run": "run 3", "reason": f"No flow at {name}."}]}
        ],
        "circuit_check": {"low": {"points": 4, "pressure_mmHg": 0.002, "flow_fraction": 1e-4}},
        "outlet_pairs": {"low": {f"RCR_{k}": cap for k, cap in enumerate(caps)}},
        "provenance": {
            "created": "2026-01-01T12:00:00+00:00",
            "versions": {"hemocal": "0.1.0"},
            "models": {"high": "0" * 64},
            "study": {"parameters": {name: {}}},
        },
    }


def make_data(summary, anatomy=None):
    rng, d, m = np.random.default_rng(0), len(summary["parameters"]), len(summary["observations"])
    time, latent = np.arange(50) / 50, np.linspace(0.6, 1.8, 20)
    pulse = 100 + 20 * np.sin(2 * np.pi * time)
    title = summary["observations"][0]["meaning"]
    return PlotData(
        samples={method: rng.normal(1, 0.1, (2000, d)) for method in summary["methods"]},
        traces=rng.normal(1, 0.1, (4, 100, d)),
        runs=rng.uniform(0.5, 2, (5, d)),
        held_out=rng.normal(0, 0.1, (5, m)),
        manifolds={
            "D": Manifold(np.tile(latent, (m, 1)), np.tile(latent[:, None], (m, 1, d)), np.ones((m, 20)))
        },
        bands=(Band(title, "mmHg", time, pulse + np.array([[-2], [0], [2]]), (0,), pulse),),
        anatomy=anatomy,
    )


def tube(caps, sides=24):
    """An oblique tube, 20 long and 2 wide, at 100 mmHg by its first cap and 90 at the other end."""
    along, angle = np.meshgrid(np.linspace(0, 20, 11), np.linspace(0, 2 * np.pi, sides + 1), indexing="ij")
    turn = np.array([[2, 1, 2], [-2, 2, 1], [-1, -2, 2]]) / 3
    points = np.column_stack([along.ravel(), np.cos(angle).ravel(), np.sin(angle).ravel()])
    corner = np.arange(len(points)).reshape(along.shape)[:-1, :-1].reshape(-1, 1)
    triangles = np.vstack(
        [corner + np.array(steps) for steps in ([0, 1, sides + 2], [0, sides + 2, sides + 1])]
    )
    centres = points[np.linspace(0, len(points) - 1, len(caps)).astype(int)] @ turn
    return Anatomy(
        Surface(points @ turn, triangles, 100 - points[:, 0] / 2), dict(zip(caps, centres, strict=True))
    )
