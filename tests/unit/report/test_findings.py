import math

import pytest
from report_cases import make_summary, statistics

from hemocal.report import findings, tables


@pytest.fixture
def summary():
    return make_summary()


def test_a_study_in_good_order_raises_no_concern(summary):
    for judge in (findings.targets_met, findings.informed, findings.trust, findings.another_run):
        assert judge(summary).level == "good"


def test_only_auto_speaks_for_the_study(summary):
    summary["methods"]["D"] |= {"fits": False, "rhat": [1.09, 1.09]}
    assert findings.trust(summary).level == findings.targets_met(summary).level == "good"


@pytest.mark.parametrize(
    ("part", "change", "words"),
    [
        (lambda s: s["methods"]["auto"], {"rhat": [1.0, 1.05]}, "stopped early"),
        (lambda s: s["methods"]["auto"], {"ess_tail": (5000, 150)}, "stopped early"),
        (lambda s: s["outlook"], {"hellinger_after_more_runs": [0.2]}, "emulator's error"),
        (lambda s: s["confirming_run"]["quantities"][1], {"result": 123}, "confirming run differed"),
        (lambda s: s["runs"][0], {"failures_gather": "They gather."}, "1 of 6 runs"),
        (lambda s: s["parameters"][1], statistics(1.95, 0.04), "cuts off x_cap1"),
    ],
)
def test_each_concern_reaches_the_top(summary, part, change, words):
    part(summary).update(change)
    verdict = findings.trust(summary)
    assert verdict.level == "caution" and words in verdict.detail


def test_a_narrow_posterior_near_a_bound_is_not_cut_off(summary):
    summary["parameters"][0] |= statistics(1.9, 0.01)
    assert findings.trust(summary).level == "good"


def test_a_surprise_far_below_the_measurement_error_is_no_concern(summary):
    summary["confirming_run"]["quantities"][0] |= {"predicted_std": 0.001}
    assert findings.trust(summary).level == "good"


def test_a_stale_run_confirms_nothing(summary):
    summary["confirming_run"]["stale"] = True
    headlines = " ".join(check.headline for check in findings.checks(summary))
    assert "stale" in headlines and "confirmed" not in headlines


def test_the_stand_in_is_never_trusted_or_called_3d(summary):
    summary["stand_in"] = True
    assert findings.trust(summary).level == "caution"
    assert not any("3D" in check.headline for check in findings.checks(summary))


def test_the_emulators_effect_is_given_as_a_shift_of_a_normal(summary):
    summary["outlook"]["hellinger_after_more_runs"] = [math.sqrt(1 - math.exp(-(0.5**2) / 8))]
    assert any("by 0.50 standard deviations" in check.detail for check in findings.checks(summary))


@pytest.mark.parametrize(
    ("errors", "words"),
    [
        ([0.004], "is not worth it"),
        ([0.1, 0.03, 0.005], "About 2 more"),
        ([0.02, 0.019, 0.018], "only a little"),
        ([0.4, 0.38, 0.3], "many are needed"),
        ([0.4, 0.2, 0.1], "by about 50%, and 2 by 75%"),
    ],
)
def test_another_run(summary, errors, words):
    summary["outlook"] |= {"hellinger_after_more_runs": errors, "runs_worth_buying": len(errors) - 1}
    advice = findings.another_run(summary)
    assert words in f"{advice.headline} {advice.detail}"


def test_a_waveform_is_one_target_judged_by_its_worst_point():
    summary = make_summary(observations=4)
    for observation, misfit in zip(summary["observations"], (1, -3.5, 2), strict=False):
        observation |= {"entry": "wave", "misfit": misfit}
    summary["observations"][3] |= {"observed": None, "misfit": None}
    assert [target.verdict for target in tables.targets(summary)] == ["missed", "not measured"]
    assert "miss wave" in findings.targets_met(summary).headline


def test_what_the_data_did_not_inform_is_named(summary):
    summary["parameters"][1]["informed"] = 0.03
    assert findings.informed(summary).headline == "The data say little about x_cap1."
