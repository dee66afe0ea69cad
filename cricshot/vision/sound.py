"""Listens for the knock of bat on ball, at a stroke that has been seen."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cricshot.arrays import Flags, Floats, Ints, normalise
from cricshot.video.clip import Clip
from cricshot.video.sound import SAMPLES_PER_S
from cricshot.vision.stroke import StrokeProposal

DELAY_S = 0.05
"""How late a knock usually is: 10 m of air, and an encoder's first block of samples."""
MOST_MOVE_S = 0.03
_IN_STEP_S, _NEAR_S, _SEARCH_S = 0.1, 0.2, 0.45
"""From when it is due: a knock that moves contact, one that is heard, and one that may be the hit.

The sound of a broadcast that has been copied is often out of step by as much as the last.
"""
_CONTEXT_S = 2.5

_HOP_S, _KNOCK_BAND_HZ = 0.005, (1000, 8000)
"""Wind, handling and footfall lie below this band."""
_BEFORE, _AFTER, _ALONE = np.arange(-12, -3), np.arange(10, 20), np.arange(-12, 13)
"""Hops from a peak: where it has not begun, where it has died away, and where it is the highest."""
_RISE_DB, _FALL_DB = 12, 6
"""An indoor net's echo allows no steeper a fall."""
_SILENT_DB, _KNOCK_DB = -85, -40
"""Below full scale: less than any microphone's hiss, and less than a hit 20 m from a phone."""
_RIVAL_DB, _BEAT_SLACK_S = 6, 0.011
"""A knock is in doubt if another is within so much of its level, or it keeps time with two."""
_NOTE_S, _NOTE_BAND_HZ, _MUSIC_FROM = 0.08, (150, 4000), 0.1


def listen(clip: Clip, proposal: StrokeProposal) -> StrokeProposal:
    """Set a proposal's `heard`, and draw its contact a little towards a knock.

    The score never changes. A contact that somebody gave never moves.
    """
    if proposal.slowdown > 1 or proposal.heard is not None:
        return proposal
    due_s = proposal.stroke.contact_s + DELAY_S
    samples = clip.sound(due_s - _CONTEXT_S, due_s + _CONTEXT_S)
    if samples is None or _tunefulness(samples) >= _MUSIC_FROM:
        return proposal
    levels = _decibels(_spectra(samples, _HOP_S, _KNOCK_BAND_HZ).sum(axis=1))
    times = (np.arange(len(levels)) + 1) * _HOP_S - _CONTEXT_S
    knocks, searched = _knocks(levels), np.abs(times) <= _SEARCH_S
    on_beat = _on_beat(times[knocks])
    if not searched[knocks].any():
        is_live = levels[np.abs(times) <= _NEAR_S].min() > _SILENT_DB
        is_quiet = levels[searched].max() < _KNOCK_DB and not on_beat.any()
        return replace(proposal, heard=False) if is_live and is_quiet else proposal
    loudest = np.where(searched, levels, -np.inf)[knocks].argmax()
    late_s, level = float(times[knocks[loudest]]), levels[knocks[loudest]]
    is_alone = (levels[knocks] > level - _RIVAL_DB).sum() == 1 and not on_beat[loudest]
    if is_alone and abs(late_s) <= _NEAR_S and level >= _KNOCK_DB:
        return replace(_moved(proposal, late_s), heard=True)
    return proposal


def _moved(proposal: StrokeProposal, late_s: float) -> StrokeProposal:
    """Meet the knock half way, as its delay is about as uncertain as the contact that was seen."""
    if proposal.is_given or abs(late_s) > _IN_STEP_S:
        return proposal
    stroke, times = proposal.stroke, proposal.track.times
    contact_s = stroke.contact_s + np.clip(late_s / 2, -MOST_MOVE_S, MOST_MOVE_S)
    contact_s = np.clip(contact_s, max(stroke.backlift_s, times[0]), min(stroke.end_s, times[-1]))
    return replace(proposal, stroke=replace(stroke, contact_s=float(contact_s)))


def _knocks(levels: Floats) -> Ints:
    """The hops at which the level leaps to a peak and soon falls back."""
    hops = np.arange(-_ALONE[0], len(levels) - _AFTER[-1])
    before, after, alone = (levels[hops[:, None] + near] for near in (_BEFORE, _AFTER, _ALONE))
    rise, fall = levels[hops] - before.mean(axis=1), levels[hops] - after.mean(axis=1)
    is_peak = _ALONE[alone.argmax(axis=1)] == 0
    knocks: Ints = hops[is_peak & (rise >= _RISE_DB) & (fall >= _FALL_DB)]
    return knocks


def _on_beat(times: Floats) -> Flags:
    """Which of these times are one of three that are evenly spaced."""
    first, second, third = np.ix_(times, times, times)
    even = (first < second) & (np.abs(first + third - 2 * second) <= _BEAT_SLACK_S)
    return np.isin(np.arange(len(times)), np.nonzero(even))


def _tunefulness(samples: Floats) -> float:
    """How far pitches are held from one moment to the next: about 0 for noise, and at most 1.

    A pitch that never changes, such as a fan's hum, does not count.
    """
    spectra = _decibels(_spectra(samples, _NOTE_S / 2, _NOTE_BAND_HZ))
    spectra = spectra[spectra.max(axis=1) > _SILENT_DB]
    if len(spectra) < 8:
        return 0
    peaks = spectra[:, 7:-7] - sliding_window_view(spectra, 15, axis=1).mean(axis=2)
    peaks = normalise(peaks - peaks.mean(axis=0))
    return float((peaks[2:] * peaks[:-2]).sum(axis=1).mean())


def _spectra(samples: Floats, hop_s: float, band_hz: tuple[int, int]) -> Floats:
    """(T, F) power within a band, in windows two hops long. A row sums to the mean square."""
    hop = round(hop_s * SAMPLES_PER_S)
    taper, hertz = (
        np.hanning(2 * hop).astype(np.float32),
        np.fft.rfftfreq(2 * hop, 1 / SAMPLES_PER_S),
    )
    spectra = np.fft.rfft(sliding_window_view(samples, 2 * hop)[::hop] * taper)
    power: Floats = np.abs(spectra[:, slice(*np.searchsorted(hertz, band_hz))]) ** 2
    return power / float(hop * (taper**2).sum())


def _decibels(power: Floats) -> Floats:
    levels: Floats = 10 * np.log10(power + 1e-12)
    return levels
