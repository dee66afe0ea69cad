import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cricshot.video.timing import downsample, monotonic_times, sort_timestamps


def repaired(stamps):
    return list(
        monotonic_times(sort_timestamps((stamp, i) for i, stamp in enumerate(stamps)), 1.0, 10.0)
    )


@pytest.mark.parametrize(
    "stamps",
    [
        [None] * 6,
        [7] * 6,
        [None, None, 5, 6, None, 8],
        [0, 1, 1, 3, 4, 5],
        [0, 3, 2, 4, 1, 5],
        [0, 1, 2, 500, 501, 502],
        [*range(10), *range(10)],
    ],
)
def test_faulty_timestamps_become_even(stamps):
    assert repaired(stamps) == [(i, i) for i in range(len(stamps))]


@given(st.lists(st.none() | st.floats(-1e6, 1e6), min_size=1))
def test_any_timestamps_rise_from_zero_and_lose_no_frame(stamps):
    times, items = zip(*repaired(stamps), strict=True)
    assert times[0] == 0 and (np.diff(times) > 0).all()
    assert items == tuple(range(len(stamps)))


@pytest.mark.parametrize(
    ("fps", "stride"), [(24, 1), (29.97, 1), (30, 1), (50, 2), (59.94, 2), (120, 4), (240, 8)]
)
@pytest.mark.parametrize("decimals", [3, 9])
def test_thinning_is_even_whatever_the_rounding(fps, stride, decimals):
    kept = [i for _, i in downsample((round(i / fps, decimals), i) for i in range(500))]
    assert kept == list(range(0, 500, stride))


def test_jittery_30_fps_is_not_downsampled():
    times = np.arange(90) / 30 + np.random.default_rng(0).uniform(-0.006, 0.006, 90)
    assert len(list(downsample((t, None) for t in times))) >= 89
