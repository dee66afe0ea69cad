"""CricShot tells which cricket shot a video shows, and why.

>>> import cricshot
>>> cricshot.classify("clip.mp4").shot
'pull'
"""

from cricshot.api import classify
from cricshot.errors import CricShotError
from cricshot.hub import turn_off_telemetry

__version__ = "0.2.0"
__all__ = ["CricShotError", "classify"]

turn_off_telemetry()
