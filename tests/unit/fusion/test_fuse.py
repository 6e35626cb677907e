import numpy as np
import pytest
from scipy import stats

from hemocal import HemocalError
from hemocal.fusion.basis import Variables
from hemocal.fusion.fuse import fuse
from hemocal.fusion.runs import Runs, Source
from hemocal.space import Space


def cube(d):
    return Space({f"x{i}": stats.uniform(0, 1) for i in range(d)})


def run(name, function, x):
    return Source(name, x, function(x))


def test_sobol_indices_of_the_ishigami_function():
    space = Space(dict.fromkeys("abc", stats.uniform(-np.pi, 2 * np.pi)))
    a, b, c = (x := space.design(400, 0)).T
    fit = fuse(space, [Source("f", x, np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a))])
    first, second, joint = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
    expected = np.array([[first, second, 0], [first + joint, second, joint]]) / (first + second + joint)
    assert np.array(fit.sobol()) == pytest.approx(expected, abs=0.005)
    assert fit.coefficients[0] == pytest.approx(3.5, abs=0.01)


def test_learns_two_parents_and_ignores_a_stranger_though_no_points_are_shared():
    rng = np.random.default_rng(0)
    left, right = (lambda x: np.sin(7 * x[:, 0])), (lambda x: np.cos(9 * x[:, 1]))
    sources = [
        run("high", lambda x: 2 * left(x) - right(x), rng.random((12, 2))),
        run("stranger", lambda x: np.sin(8 * x[:, 0] * x[:, 1]), rng.random((90, 2))),
        run("left", left, rng.random((40, 2)) * [1, np.nan]),
        run("right", right, rng.random((40, 2)) * [np.nan, 1]),
    ]
    fit = fuse(cube(2), sources)
    assert fit.graphs.parents["high"][frozenset({"left", "right"})] > 0.99
    assert fit.coefficients[0] == pytest.approx(2 * (1 - np.cos(7)) / 7 - np.sin(9) / 9, abs=1e-3)
    graphs = fit.graphs.leading(100)
    assert sum(graph.probability for graph in graphs) == pytest.approx(1)
    assert fit.graphs.probability(graphs[0].edges) == pytest.approx(max(g.probability for g in graphs))
    assert max(map(len, fuse(cube(2), sources, max_parents=1).graphs.parents["high"])) == 1


@pytest.mark.parametrize("shared", [0, 5, 20])
def test_models_that_agree_exactly_stay_within_double_precision(shared):
    x = np.random.default_rng(0).random((30, 2))
    sources = [
        run("high", lambda x: 3 * x[:, 0] + 1, x[:20]),
        run("low", lambda x: x[:, 0], x[20 - shared :]),
    ]
    assert fuse(cube(2), sources).coefficients[0] == pytest.approx(2.5, abs=1e-4)


def test_shared_points_help_even_where_no_polynomial_fits():
    x = np.random.default_rng(0).random((4000, 1))
    rough = np.sin(4000 * x[:, 0])
    fit = fuse(cube(1), [Source("high", x[:10], 3 + 2 * rough[:10]), Source("low", x, rough)])
    assert fit.draws[:, 0].std() == pytest.approx(2 * np.sqrt(0.5 / 4000), rel=0.2)
    assert fit.coefficients[0] == pytest.approx(3 + 2 * rough.mean(), abs=0.01)


def test_a_fixed_graph_order_and_point_estimate():
    x = cube(2).design(30, 0)
    sources = [
        run("high", lambda x: 3 * x[:, 0] * x[:, 1] + 1, x[:5]),
        run("low", lambda x: x.prod(axis=1), x),
    ]
    fit = fuse(cube(2), sources, order=3, edges=[("low", "high")], integrate=False)
    assert len(fit.coefficients) == 10
    assert fit.graphs.probability([("low", "high")]) == pytest.approx(1)
    assert fit.coefficients[0] == pytest.approx(1.75, abs=1e-5)


def test_an_input_that_only_the_cheap_model_uses_gets_no_share():
    x = cube(2).design(60, 0)
    high = run("high", lambda x: np.exp(x[:, 0]), x[:4] * [1, np.nan])
    fit = fuse(cube(2), [high, run("low", lambda x: np.exp(x[:, 0]) + x[:, 1], x)])
    assert fit.sobol()[1][1] == 0
    assert fit.coefficients[0] == pytest.approx(np.e - 1, abs=1e-3)


def test_runs_far_outside_the_prior_are_used_without_harm():
    x = np.linspace(-3, 4, 40)[:, None]
    assert fuse(cube(1), [run("f", lambda x: x[:, 0] ** 2, x)]).coefficients[0] == pytest.approx(
        1 / 3, abs=1e-4
    )


def test_runs_are_paired_on_the_inputs_that_the_model_uses():
    high = Source("high", np.array([[0.1, 0.2], [0.3, 0.4]]), np.array([1.0, 2.0]))
    low = Source("low", np.array([[0.9, np.nan], [0.3, np.nan], [0.9, np.nan]]), np.array([5.0, 6.0, 7.0]))
    merged = Runs.merge(Variables(cube(2)), [high, low])
    np.testing.assert_array_equal(merged.y, [[1, np.nan], [2, 6], [np.nan, 6]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"order": 6}, "54,264 terms.*Lower the order to 3"),
        ({"order": 0}, "order of the basis"),
        ({"edges": [("high", "low")]}, "from a later to an earlier"),
        ({"max_parents": -1}, "max_parents"),
        ({"sources": []}, "one model or more"),
        ({"sources": [Source("high", np.zeros((0, 15)), np.zeros(0))]}, "no runs"),
        ({"sources": [Source("high", np.zeros((2, 3)), np.zeros(2))]}, "must have shape"),
        ({"sources": [Source("high", np.where(np.eye(2, 15), np.nan, 0), np.zeros(2))]}, "x0 = nan"),
    ],
)
def test_bad_input_is_refused(change, message):
    sources = [run(name, lambda x: x[:, 0], cube(15).design(8, 0)) for name in ("high", "low")]
    with pytest.raises(HemocalError, match=message):
        fuse(cube(15), **{"sources": sources} | change)
