"""A simulated model stroke, with the readings that perfect readers of its picture would give."""

from dataclasses import replace

import numpy as np

from cricshot.simulation.body import FACE, HEAD, Player
from cricshot.simulation.camera import Camera, film_at
from cricshot.simulation.motion import load_scripts, perform
from cricshot.technique.body import Body
from cricshot.technique.pipeline import measure_body
from cricshot.technique.poses import SLOTS, PoseEstimates
from cricshot.vision.stroke import OFFSETS_S, Overrides
from tests import fakes

AZIMUTHS = {"front": 0, "side": -90, "behind": 180}


def stroke(shot="cover_drive", way=0, **player):
    scripts = {shot: [load_scripts(fitted=False)[shot][way]]}
    return perform(shot, np.random.default_rng(0), Player(**player), 0, scripts)


def read(motion, view="front", **camera):
    usual = Camera(AZIMUTHS[view], distance_m=10, height_m=1.5, focal=2.5)
    offsets_s = np.array([-0.8, *OFFSETS_S])
    take = film_at(motion, replace(usual, **camera), motion.actions[0].phases.contact + offsets_s)
    slots, points = np.arange(SLOTS), take.pixels[:, :FACE].copy()
    points[..., 2] = 0.8
    phases = {"stance": 0, "backlift": 1, "contact": 4, "follow-through": 8}
    poses = np.full((2, SLOTS, HEAD, 3), np.nan)
    poses[0, [*phases.values()]] = points[[*phases.values()], :HEAD]
    points[0, HEAD:, 2] = 0
    squares, size = take.squares(slots), take.camera.size
    return PoseEstimates(slots, slots, take.times, offsets_s, squares, points, poses, phases, size)


def measured(motion, view="front", estimates=None, given=Overrides(), **found):
    hand, shot = motion.player.hand, found.pop("told", None)
    facts = {"status": "shot", "shot": motion.actions[0].label, "slowdown": 1} | found
    analysis = replace(fakes.analysis(), view=view, hand=hand, **facts)
    body = Body.of(estimates or read(motion, view), hand == "left", view)
    return measure_body(analysis, body, given, shot)
