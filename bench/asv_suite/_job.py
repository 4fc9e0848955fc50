"""What the benchmarks share."""

import warnings

from sklearn.exceptions import ConvergenceWarning

from bench.absence import ABSENT


class _Prepared:
    """A subclass's `prepare` returns the work, as a function of no arguments. It touches all that may be absent."""

    def setup(self, *parameters):
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            self.work = self.prepare(*parameters)
        except ABSENT as reason:
            raise NotImplementedError(str(reason)) from None  # asv's way to skip


class _Timed(_Prepared):
    def time_work(self, *parameters):
        self.work()


class _Measured(_Timed):
    def peakmem_work(self, *parameters):
        self.work()
