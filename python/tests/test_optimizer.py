import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from covary import Choice, Integer, Optimizer, Real

SPACE = {"rate": Real(1e-6, 1, log=True), "layers": Integer(1, 8), "norm": Choice([None, "batch", 2])}


def loss(rate, layers, norm):
    return (np.log10(rate) + 3) ** 2 + abs(layers - 5) + (norm is not None)


def test_it_finds_the_optimum_beside_failures():
    search = Optimizer(SPACE)
    for _ in range(40):
        point = search.ask()
        search.tell(point, None if point["rate"] > 0.1 else loss(**point))
    assert search.best().point == {"rate": pytest.approx(1e-3, rel=0.3), "layers": 5, "norm": None}
    assert pickle.loads(pickle.dumps(search)).ask() == search.ask()


def test_a_front_keeps_to_its_constraint():
    search = Optimizer({"x": Real(0, 1)}, ["maximize", "minimize"], constraints=1)
    for _ in range(15):
        x = search.ask()["x"]
        search.tell({"x": x}, [x, x * x], [x - 0.6])
    assert len(search.front()) > 5 and 0.55 < max(own.point["x"] for own in search.front()) <= 0.6


def test_threads_share_one():
    search = Optimizer(SPACE)

    def step(_):
        point = search.ask()
        search.tell(point, loss(**point))

    list(ThreadPoolExecutor(4).map(step, range(24)))
    assert (len(search.trials), search.pending) == (24, [])


@pytest.mark.parametrize(
    ("change", "value", "message"),
    [({"norm": "layer"}, 1, "batch"), ({"layers": 9}, 1, "layers"), ({"depth": 1}, 1, "keys"), ({}, [1, 2], "list of goals")],
)
def test_a_bad_result_changes_nothing(change, value, message):
    search = Optimizer(SPACE)
    point = search.ask()
    with pytest.raises(ValueError, match=message):
        search.tell({**point, **change}, value)
    assert (search.trials, search.pending) == ([], [point])
    search.withdraw(point)
    assert search.pending == []
