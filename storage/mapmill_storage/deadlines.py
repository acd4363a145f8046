"""The time after which a store accepts no change from a caller, such as a worker whose lease has expired."""

import math
import time
from collections.abc import Callable

from mapmill_storage.errors import DeadlineExceededError

# Returns a time on the scale of `time.time()`, which unlike the monotonic clock counts a suspended machine's
# time too. It is called for each change, so the deadline can be extended.
GetDeadline = Callable[[], float]
# A bucket may reject a change this long before the deadline, because S3 gives times in whole seconds.
DEADLINE_MARGIN_SECONDS = 3


def get_no_deadline() -> float:
    return math.inf


def check_deadline(deadline: float) -> None:
    if time.time() >= deadline:
        raise DeadlineExceededError
