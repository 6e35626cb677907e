import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

from hemocal import HemocalError
from hemocal.fusion.prediction import Source, predict
from hemocal.space import Space

SPACE = Space({"a": stats.norm(0, 1), "b": stats.norm(0, 1)})
DRAWS, X = SPACE.design(4096, 1), SPACE.design(60, 2)


def flow(x):
    return 50 + 3 * x[:, 0] + 4 * x[:, 1]


def stress(x):
    return 900 - 20 * flow(x) + x[:, 0]


def source(function, runs):
    return Source(function.__name__, X[:runs], function(X[:runs]))


def test_a_single_model_is_summarised():
    result = predict(SPACE, [source(flow, 60)], DRAWS, threshold=55)
    assert [result.mean, result.spread] == pytest.approx([50, 5], abs=0.02)
    assert result.interval == pytest.approx(stats.norm(50, 5).interval(0.9), abs=0.1)
    assert result.probability == pytest.approx(stats.norm.sf(1), abs=0.005)
    assert result.first_order == pytest.approx({"a": 9 / 25, "b": 16 / 25}, abs=1e-3)
    assert (result.edges, result.gain, result.helped) == ((), 1, False)
    assert json.loads(json.dumps(asdict(result)))["graphs"] == [
        {"edges": [], "probability": pytest.approx(1)}
    ]


def test_a_different_quantity_helps_under_a_posterior():
    posterior = [1, -0.5] + 0.3 * DRAWS
    result = predict(SPACE, [source(stress, 4), source(flow, 60)], posterior)
    assert result.helped
    assert result.edges == (("flow", "stress"),)
    assert abs(result.mean - stress(posterior).mean()) < 2 * result.std_error < 0.3 * result.spread


def test_noise_does_not_help():
    noise = Source("noise", X, np.random.default_rng(0).normal(size=len(X)))
    result = predict(SPACE, [source(stress, 8), noise, Source("unrun", X[:0], np.empty(0))], DRAWS)
    assert (result.edges, result.helped) == ((), False)


@pytest.mark.parametrize("runs", [1, 2, 3])
def test_few_runs_give_an_interval_that_is_wide_enough(runs):
    def pressure(x):
        return 100 + 8 * x[:, 0] - 5 * x[:, 1]

    lower, upper = predict(SPACE, [source(pressure, runs), source(flow, 60)], DRAWS).interval
    assert np.mean((lower < pressure(DRAWS)) & (pressure(DRAWS) < upper)) > 0.8


def test_a_steady_cheap_quantity_does_not_make_one_run_look_certain():
    steady = Source("steady", X, 1e4 + X[:, 0])
    assert predict(SPACE, [source(flow, 1), steady], DRAWS).std_error > 5


def test_what_the_basis_misses_does_not_average_out_at_one_point():
    x = SPACE.design(1000, 0)
    rough = [Source("rough", x, np.sin(1e4 * x[:, 0]))]
    assert predict(SPACE, rough, DRAWS).std_error < 0.05
    assert predict(SPACE, rough, 1e-6 * DRAWS + 0.5).std_error == pytest.approx(np.sqrt(0.5), rel=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0.0, 7.0])
def test_a_constant_quantity(value):
    result = predict(SPACE, [Source("constant", X[:9], np.full(9, value)), source(flow, 60)], DRAWS)
    assert result.interval == pytest.approx((value, value), abs=1e-6)
    assert not result.helped


def test_draws_of_the_wrong_width_are_refused():
    with pytest.raises(HemocalError, match="draws must have shape"):
        predict(SPACE, [source(flow, 5)], np.zeros((10, 3)))


def kinked(x):
    return 10 * np.abs(np.sin(3 * x[:, 0]) + x[:, 1])


@pytest.mark.parametrize("costly_runs", [0, 8])
def test_a_model_that_runs_at_every_draw_needs_no_polynomial(costly_runs):
    def exact(x):
        return 1.1 * kinked(x) + 2 if costly_runs else kinked(x)

    draws = 0.3 + 0.1 * DRAWS
    cheap = Source("cheap", X, kinked(X), at_draws=kinked(draws))
    result = predict(SPACE, [source(exact, costly_runs), cheap] if costly_runs else [cheap], draws, 12)
    assert result.interval == pytest.approx(np.quantile(exact(draws), [0.05, 0.95]), abs=0.05)
    assert result.probability == pytest.approx(np.mean(exact(draws) > 12), abs=0.01)


def test_runs_that_agree_by_chance_do_not_hide_what_the_cheap_model_shows():
    along_a_contour = np.array([[-1.2, 0.95], [0.1, -0.2], [1.3, -0.9]])  # `flow` is 49.5 to 50.3 there
    everywhere = np.vstack([along_a_contour, X])
    costly = Source("costly", along_a_contour, flow(along_a_contour) + 1e-3 * np.array([2, -1, 1]))
    result = predict(SPACE, [costly, Source("cheap", everywhere, flow(everywhere), flow(DRAWS))], DRAWS)
    assert result.edges == (("cheap", "costly"),)
    assert result.spread == pytest.approx(5, rel=0.05)


def test_runs_far_outside_a_narrowed_prior_still_tie_the_models():
    far = 100 * X[:4] + 150
    everywhere = np.vstack([far, X])
    costly = Source("costly", far, flow(far) + 0.3 * np.sin(far[:, 0]))
    result = predict(SPACE, [costly, Source("cheap", everywhere, flow(everywhere), flow(DRAWS))], DRAWS)
    assert abs(result.mean - 50) < 3 * result.std_error < 5
