"""Makes mono sounds, and a stroke to hear them at, so that the repository needs no recording."""

import numpy as np

from cricshot.video.clip import Clip
from cricshot.video.sound import SAMPLES_PER_S
from cricshot.vision.stroke import Stroke, StrokeProposal
from cricshot.vision.tracking import Track
from tests.videos import RgbFrame


def clock(seconds):
    return np.arange(round(seconds * SAMPLES_PER_S)) / SAMPLES_PER_S


def at_level(samples, decibels):
    """The sound with its mean square at that level below full scale."""
    return samples * 10 ** (decibels / 20) / max(samples.std(), 1e-9)


def hiss(seconds, decibels=-55, seed=0):
    return at_level(np.random.default_rng(seed).normal(size=len(clock(seconds))), decibels)


def placed(seconds, timed):
    """Silence, with each sound added at its time, which may be before the start."""
    samples = np.zeros(len(clock(seconds)))
    for time_s, sound in timed:
        place = round(time_s * SAMPLES_PER_S)
        part = sound[max(-place, 0) : max(len(samples) - place, 0)]
        samples[max(place, 0) :][: len(part)] += part
    return samples


def struck(hertz, decay_s):
    """Something that rings at these pitches and dies away."""
    times = clock(6 * decay_s)
    return np.sin(2 * np.pi * np.outer(hertz, times)).mean(axis=0) * np.exp(-times / decay_s)


def knocks(seconds, times_s, gain=0.5):
    return placed(seconds, [(t, gain * struck([1200, 2100, 3400], 0.005)) for t in times_s])


def drums(seconds, rng):
    """A kick and a snare in turn, at 70 to 160 beats a minute, with a hi-hat at each half beat."""
    half_s, noise = 30 / rng.uniform(70, 160), rng.normal(size=len(times := clock(0.2)))
    hat = 0.04 * np.diff(noise, prepend=0) * np.exp(-times / 0.015)
    snare = 0.4 * noise * np.exp(-times / rng.uniform(0.01, 0.05))
    kick = struck([60], 0.05)
    steps = np.arange(-4 * half_s * rng.random(), seconds, half_s)
    kit = [(steps, hat), (steps[::4], kick), (steps[2::4], snare)]
    return placed(seconds, [(t + rng.normal(0, 0.003), drum) for ts, drum in kit for t in ts])


def music(seconds, rng):
    """Plucked notes at no steady beat, half of the time over drums."""
    starts = np.cumsum(rng.uniform(0.15, 0.6, int(seconds / 0.15) + 5)) - 1
    pitches = 220 * 2 ** (rng.integers(0, 24, 6) / 12)
    notes = [struck(hertz * np.arange(1, 5), 0.15) for hertz in pitches]
    tune = placed(seconds, [(t, notes[rng.integers(6)]) for t in starts[starts < seconds]])
    return tune + drums(seconds, rng) if rng.random() < 0.5 else tune


def sounding(samples):
    """A clip that has this sound from 0 s, and one blank frame."""

    def sound(from_s, to_s):
        return placed(to_s - from_s, [(-from_s, samples)]).astype(np.float32)

    return Clip([RgbFrame(np.zeros((2, 2, 3), np.uint8))], [0], sound=sound)


def seen_at(contact_s, slowdown=1):
    """A stroke as the spotter would propose it."""
    stroke = Stroke(-0.6, -0.18, 0, 0.32).shifted(contact_s)
    track = Track(np.array([stroke.start_s, stroke.end_s]), np.zeros((2, 4)), np.ones(2))
    return StrokeProposal(track, stroke, 0.8, -3, slowdown)
