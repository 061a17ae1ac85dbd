"""The crate's tests keep these files, and hold Rust to them too."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from covary import Choice, Forecaster, GPClassifier, GPRegressor, Optimizer, Real

KEPT = Path(__file__).parents[2] / "tests/saved"


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *((GPRegressor, own) for own in ("doubted-posterior", "vecchia-posterior", "generalized-poisson", "categories")),
        (GPClassifier, "doubted-class-posterior"),
        (Forecaster, "forecast-posterior"),
        (Optimizer, "optimizer"),
    ],
)
def test_a_file_from_rust_goes_back_as_it_came(kind, name, tmp_path):
    kind.load(KEPT / f"2-{name}.json").save(tmp_path / "again")
    assert json.loads((tmp_path / "again").read_bytes()) == json.loads((KEPT / f"2-{name}.json").read_bytes())


@pytest.mark.parametrize(
    ("kind", "name"), [(GPRegressor, "posterior"), (GPClassifier, "class-posterior"), (Optimizer, "optimizer")]
)
def test_format_1_opens(kind, name, tmp_path):
    kind.load(KEPT / f"1-{name}.json").save(tmp_path / "again")
    assert json.loads((tmp_path / "again").read_bytes())["covary_format"] == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_model_predicts_the_same(encoding, table, tmp_path):
    (X, y), path = table, tmp_path / "model.json"
    for model in GPRegressor().fit(X, np.column_stack([y, 1 / y])), GPClassifier().fit(X, np.where(y > 950, "dear", "günstig")):
        model.save(path)
        path.write_text(json.dumps(json.loads(path.read_bytes()), indent=2, ensure_ascii=False), encoding, newline="\r\n")
        loaded = type(model).load(path, list(X))
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
        assert loaded.report() == model.report()


def test_a_loaded_model_knows_its_kind_and_its_width(table, tmp_path):
    X, y = table[0], table[1].round()
    GPRegressor(family="poisson", neighbors=10, trend=1, optimizer="local").fit(X, y).save(tmp_path / "model")
    again = clone(GPRegressor.load(tmp_path / "model", list(X)))
    assert (again.family, again.neighbors, again.trend) == ("poisson", 10, 1)
    assert again.set_params(optimizer=None).fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match="3 columns"):
        GPRegressor.load(tmp_path / "model", ["area"])


def test_the_labels_of_an_enum_need_not_be_sorted(tmp_path):
    path = tmp_path / "model.json"
    GPClassifier().fit(np.arange(30)[:, None], np.arange(30) // 10).save(path)
    path.write_text(json.dumps({**json.loads(path.read_bytes()), "classes": ["Low", "Middle", "High"]}))
    loaded = GPClassifier.load(path)
    assert (list(loaded.classes_), list(loaded.predict([[3], [15], [27]]))) == (
        ["High", "Low", "Middle"],
        ["Low", "Middle", "High"],
    )


def test_a_saved_search_goes_on(tmp_path):
    search = Optimizer({"x": Real(0, 1), "kind": Choice(["b", "a"])})
    for _ in range(8):
        search.tell(point := search.ask(), point["x"] ** 2)
    search.save(tmp_path / "search")
    assert Optimizer.load(tmp_path / "search").ask() == search.ask()


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "not JSON"), ("[" * 10**6, "not JSON"), ("3", "int"), ("{}", "missing"), ('{"covary_type": "Optimizer"}', "Optimizer")],
    ids=range(5),
)
def test_another_file_is_refused(text, message, tmp_path):
    (tmp_path / "other").write_text(text)
    with pytest.raises(ValueError, match=message):
        GPRegressor.load(tmp_path / "other")


def test_a_rust_program_predicts_the_same_from_a_saved_model(table, fresh, tmp_path):
    model, X = GPRegressor().fit(*table), fresh[0][:20]
    model.save(tmp_path / "model.json")
    command = ["cargo", "run", "--quiet", "--locked", "--all-features", "--example", "serve", tmp_path / "model.json"]
    served = subprocess.check_output(command, input=X.to_csv(header=False, index=False), cwd=KEPT, text=True)
    np.testing.assert_array_equal(np.loadtxt(served.splitlines(), delimiter=",").T, model.predict(X, return_std=True))
