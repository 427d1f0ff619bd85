from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.msg import RigStatus
from furuta_ros.nodes.runtime.pairing import RESTART_SILENCE_S, SequenceFilter


class Filter:
    """The filter, on a clock that the test sets."""

    def __init__(self):
        self.now_s, self._filter = 0.0, SequenceFilter(lambda: self.now_s)

    def admits(self, sample, stamp_ns, now_s):
        self.now_s, message = now_s, RigStatus(sample=sample)
        message.header.stamp.nanosec = stamp_ns
        return self._filter.admits(message)


@given(st.lists(st.integers(1, 30)))
def test_exactly_the_newest_so_far_are_admitted(samples):
    order = Filter()
    admitted = [sample for sample in samples if order.admits(sample, sample * 20, 0.0)]
    assert admitted == [s for i, s in enumerate(samples) if s > max(samples[:i], default=0)]


def test_a_restarted_rig_or_a_clock_set_back_is_followed():
    order = Filter()
    assert order.admits(500, 1000, 10.0)
    assert order.admits(501, 900, 10.0)  # The clock was set back.
    assert order.admits(1, 2000, 10.0)  # A restart in real time.
    assert order.admits(90, 3000, 10.0)
    assert not order.admits(1, 20, 10.1)
    assert not order.admits(90, 3000, 10.1 + RESTART_SILENCE_S)
    assert order.admits(1, 20, 10.1 + RESTART_SILENCE_S)  # A restart in lock-step.
