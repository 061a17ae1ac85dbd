import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from covary import GPClassifier


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_digits])
def test_raw_data_is_about_as_well_served_as_by_a_scaled_logistic_regression(load):
    X, queries, y, truth = train_test_split(*load(return_X_y=True), test_size=0.6, random_state=0)
    model, peer = GPClassifier().fit(X, y), make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    assert model.score(queries, truth) > peer.score(queries, truth) - 0.03
    assert log_loss(truth, model.predict_proba(queries)) < log_loss(truth, peer.predict_proba(queries)) + 0.06


@pytest.mark.parametrize("labels", [["well", "ill"], [True, False], [7, -1], [2.0, 1.0]])
@pytest.mark.parametrize("inference", [None, "laplace", "variational", "least_squares"])
def test_labels_keep_their_type(labels, inference):
    model = GPClassifier(inference=inference).fit(np.arange(20)[:, None], np.repeat(labels, 10))
    assert repr(model.predict([[2], [17]]).tolist()) == repr(labels)
    assert f"classes: {sorted(labels)}" in model.report()


def test_shares_and_weights_multiply_the_odds():
    X, y = np.arange(12.0)[:, None], ["well"] * 6 + ["ill", "well", "well"] + ["ill"] * 3
    model = GPClassifier().fit(X, y)

    def odds(**options):
        ill, well = model.predict_proba(X, **options).T
        return ill / well

    np.testing.assert_allclose(odds(class_shares={"ill": 1, "well": 1}), 2 * odds())
    np.testing.assert_allclose(odds(class_weights={"well": 4}), odds() / 4)
    assert set(model.predict(X, class_weights={"ill": 1e9})) == {"ill"}
    for options in [{"class_shares": {"ill": 1}}, {"class_weights": {"dead": 1}}, {"class_weights": {"ill": 0}}]:
        with pytest.raises(ValueError, match=r"\['ill', 'well'\]"):
            odds(**options)
