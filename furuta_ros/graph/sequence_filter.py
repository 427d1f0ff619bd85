"""Telling new messages of one stream from those that come late or twice."""

RESTART_SILENCE_S = 3.0


class SequenceFilter:
    """A filter for repeated and late messages. It allows for a rig that restarts its count."""

    def __init__(self) -> None:
        self._sample = self._stamp_ns = -1
        self._admitted_s = 0.0

    def admits(self, sample: int, stamp_ns: int, now_s: float) -> bool:
        """True if this message is the newest so far, or is the first of a rig that restarted."""
        is_newer = sample > self._sample or stamp_ns > self._stamp_ns
        is_same = (sample, stamp_ns) == (self._sample, self._stamp_ns)
        if is_same or not (is_newer or now_s - self._admitted_s > RESTART_SILENCE_S):
            return False
        self._sample, self._stamp_ns, self._admitted_s = sample, stamp_ns, now_s
        return True
