"""The ways in which a file goes wrong on a card, a disk or a network."""


def _span(data, rng):
    # Half of the time near an end, where the headers and the index are.
    near = min(len(data), 2000)
    start = rng.choice([rng.randrange(near), len(data) - 1 - rng.randrange(near)])
    start = rng.choice([start, rng.randrange(len(data))])
    return start, min(len(data), start + rng.choice([4, 64, 512, 4096]))


def truncated(data, rng):
    return data[: rng.randrange(len(data))]


def headless(data, rng):
    return data[rng.randrange(1, len(data) // 2) :]


def flipped(data, rng):
    changed = bytearray(data)
    for _ in range(rng.choice([1, 10, 100])):
        changed[_span(data, rng)[0]] ^= 1 << rng.randrange(8)
    return bytes(changed)


def overwritten(data, rng):
    start, end = _span(data, rng)
    filler = rng.choice([rng.randbytes(end - start), bytes(end - start), b"\xff" * (end - start)])
    return data[:start] + filler + data[end:]


def holed(data, rng):
    start, end = _span(data, rng)
    return data[:start] + data[end:]


def repeated(data, rng):
    start, end = _span(data, rng)
    return data[:end] + data[start:]


DAMAGES = (truncated, headless, flipped, overwritten, holed, repeated)
FORMS = {
    "fast.mp4": {"container_options": {"movflags": "+faststart"}, "options": {"g": "8"}},
    "sixty.mp4": {"fps": 60, "sound_s": 0.2},
    "phone.mov": {"codec": "libx265", "pix_fmt": "yuv420p10le", "rotation": (-90,)},
    "a.mkv": {"options": {"g": "8"}},
    "a.ts": {"options": {"g": "8"}},
    "a.avi": {"codec": "mpeg4"},
    "a.webm": {"codec": "libvpx-vp9"},
    "a.gif": {"codec": "gif", "pix_fmt": "rgb8"},
}
"""A file's name, and how `encode` makes it."""
