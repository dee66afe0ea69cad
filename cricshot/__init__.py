"""CricShot tells which cricket shot a video shows, and why.

>>> import cricshot
>>> cricshot.classify("clip.mp4").shot
'pull'
"""

from cricshot.api import classify
from cricshot.errors import CricShotError

__all__ = ["CricShotError", "classify"]
