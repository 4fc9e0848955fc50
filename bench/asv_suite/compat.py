from bench.comparisons.random_shapes import compat_at_random_shapes


class RandomShapes:
    """Our time as a share of scikit-learn's, since asv takes a rise for a regression."""

    params, param_names = ["median call", "median fit", "worst call"], ["rank"]
    unit, timeout = "of scikit-learn's time", 900

    def setup_cache(self):
        shares = [1 / row.ratio for row in compat_at_random_shapes()]
        return dict(zip(self.params, shares, strict=True))

    def track_share(self, shares, rank):
        return shares[rank]
