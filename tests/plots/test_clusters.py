import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bagmix


@pytest.mark.parametrize("family", ["spherical", "diag", "tied", "full"])
@pytest.mark.parametrize("n_columns", [2, 3])  # as many as the components, so that shapes alone tell no family
def test_each_ellipse_holds_95_per_cent_of_its_component(family, n_columns):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, n_columns)) @ rng.normal(size=(n_columns, n_columns))
    rows += 30 * np.eye(n_columns)[np.arange(600) % n_columns]
    mixture = bagmix.GaussianMixture(n_columns, covariance_type=family, random_state=0).fit(rows)
    drawn, components = mixture.sample(6000)
    ax = bagmix.plot_clusters(mixture, drawn, Figure().subplots())
    points = ax.collections[0].get_offsets()
    inside = [
        ellipse.get_path().contains_points(points[components == k]).mean() for k, ellipse in enumerate(ax.patches)
    ]
    np.testing.assert_allclose(inside, [0.95] * n_columns, atol=0.02)


def test_the_first_axis_is_named_for_the_column_that_separates():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)) * [100, 1, 100], columns=["a", "b", "c"])
    frame["b"] += 12 * (np.arange(200) % 2)
    mixture = bagmix.GaussianMixture(2, random_state=0).fit(frame)
    assert bagmix.plot_clusters(mixture, frame, Figure().subplots()).get_xlabel().startswith("higher b")
