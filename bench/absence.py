"""Why a benchmark cannot run here. The asv suite and the comparisons skip it, and give the message as the reason."""


class Unavailable(Exception):
    """A data set, a build or a second core that this machine lacks."""


ABSENT = (Unavailable, ModuleNotFoundError)
