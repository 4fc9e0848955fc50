"""What the benchmarks share."""

import warnings

from sklearn.exceptions import ConvergenceWarning

from bench.peers import vlfeat


class _Timed:
    """A subclass's `prepare` returns the work, as a function of no arguments."""

    def setup(self, *parameters):
        warnings.simplefilter("ignore", ConvergenceWarning)
        if "VLFeat" in parameters and not vlfeat.available():
            raise NotImplementedError  # asv's way to skip
        self.work = self.prepare(*parameters)

    def time_work(self, *parameters):
        self.work()


class _Measured(_Timed):
    def peakmem_work(self, *parameters):
        self.work()
