from reference.covariances import TYPES
from sklearn.utils.estimator_checks import parametrize_with_checks

from bagmix import AutoGaussianMixture, BayesianGaussianMixture, GaussianMixture, KMeans

EXEMPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "seeding draws at random from the rows, so repeated rows give another start than weighted ones; "
        "from the same start the fits agree"
    )
}


@parametrize_with_checks(
    [
        KMeans(2),
        AutoGaussianMixture(2, ["EII", "VVV"]),
        BayesianGaussianMixture(2),
        *(GaussianMixture(2, covariance_type=kind) for kind in TYPES),
    ],
    expected_failed_checks=lambda estimator: EXEMPTIONS,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
