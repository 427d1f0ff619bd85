from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.graph.sequence_filter import RESTART_SILENCE_S, SequenceFilter


@given(st.lists(st.integers(1, 30)))
def test_exactly_the_newest_so_far_are_admitted(samples):
    order = SequenceFilter()
    admitted = [sample for sample in samples if order.admits(sample, sample * 20, 0.0)]
    assert admitted == [s for i, s in enumerate(samples) if s > max(samples[:i], default=0)]


def test_a_restarted_rig_or_a_clock_set_back_is_followed():
    order = SequenceFilter()
    assert order.admits(500, 1000, 10.0)
    assert order.admits(501, 900, 10.0)  # The clock was set back.
    assert order.admits(1, 2000, 10.0)  # A restart in real time.
    assert order.admits(90, 3000, 10.0)
    assert not order.admits(1, 20, 10.1)
    assert not order.admits(90, 3000, 10.1 + RESTART_SILENCE_S)
    assert order.admits(1, 20, 10.1 + RESTART_SILENCE_S)  # A restart in lock-step.
