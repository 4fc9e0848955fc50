from bench.comparisons import cores

from ._job import _Prepared


class SerialShare(_Prepared):
    params, param_names, unit = list(cores.FITS), ["fit"], "share"

    def prepare(self, name):
        row = cores.on_two_threads(name)
        return lambda: cores.serial_share(row.seconds, row.peer_seconds)

    def track_share(self, name):
        return self.work()
