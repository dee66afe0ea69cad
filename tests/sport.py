"""A made-up sport, with a folder for each move: a light or a dark ball over any ground."""

import cv2
import numpy as np

from tests import videos

MOVES = {"hook": 255, "lay up": 0}
"""One of them is a cricket shot's name too."""


def move(shade, seed, count=6):
    rng = np.random.default_rng(seed)
    ground = cv2.resize(rng.integers(70, 190, (6, 8, 3), np.uint8), (96, 72))
    start, step = rng.integers(30, 50, 2), rng.integers(-3, 4, 2)
    return [
        cv2.circle(ground.copy(), (start + i * step).tolist(), 14, (shade,) * 3, -1)
        for i in range(count)
    ]


def write_sport(root, moves=MOVES, games=10):
    for number, (name, shade) in enumerate(moves.items()):
        for game in range(games):
            folder = root / name / f"game {game}"
            folder.mkdir(parents=True)
            videos.encode(folder / "1.mp4", move(shade, 100 * number + game))
    return root
