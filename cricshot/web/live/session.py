"""One page's strokes so far, which outlast a Stop, a change of camera and a lost connection."""

import secrets
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cricshot.errors import DataError
from cricshot.innings.shot_list import Library
from cricshot.live.feed import Feed
from cricshot.live.recording import Recording
from cricshot.live.session import Call, LiveSession, Skeleton
from cricshot.pipeline import Pipeline
from cricshot.web.replay import Replay
from cricshot.web.serving.storage import temp_storage

ENDED = "This session has ended, so no stroke can be added to it."


class CameraSession:
    """A tally, a recording and the newest replay, which one feed after another adds to.

    Attributes:
        id: a secret, by which its page names it.
        followed_s: how long its feeds have lasted, without the present one.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.id, self.folder = secrets.token_hex(16), temp_storage().new_path()
        self.folder.mkdir(parents=True)
        self.tally: Counter[str | None] = Counter()
        self.is_speakers, self.followed_s, self.feed = False, 0.0, Feed("camera")
        self.feed.close()
        self._pipeline, self._recording = pipeline, Recording(self.folder, pipeline)
        self._replays: list[Path] = []
        self._following, self._has_ended = threading.Lock(), False

    @property
    def is_running(self) -> bool:
        return not self.feed.is_closed

    def new_feed(self) -> None:
        """Take the place of any earlier feed, whose page may not have been able to close it."""
        if self._has_ended:
            raise DataError(ENDED)
        self.feed.close()
        self.feed = Feed(self.feed.name)
        if not self.tally:  # Its page has nothing to discard, and so is starting afresh.
            self.followed_s = 0

    def follow(self, feed: Feed) -> Iterator[Call | Skeleton]:
        """Follow a feed to its end, once the one before it has been."""
        with self._following:
            if self._has_ended:
                raise DataError(ENDED)
            live = LiveSession(self._pipeline, feed, self._recording)
            live.tally = self.tally
            try:
                yield from live.follow(skeletons=True)
            finally:
                self._recording.pause()

    def replay(self, call: Call) -> str:
        """Encode a stroke's replay in place of the one before, and return its player."""
        replay = Replay(call.clip, call.analysis)
        self._replays.append(replay.video)
        self._delete_replays(keep=not self._has_ended)
        return replay.player()

    def save(self, library: Library | None) -> Path:
        """End it, put its shot list in any library, and return its video, which is the caller's."""
        self._end()
        with self._following:
            if library:
                self._recording.save(library)
            else:
                self._recording.finish()
            with temp_storage().result() as folder:
                video = self._recording.video
                return video.rename(folder / video.name)

    def close(self) -> None:
        """End it, and delete its files."""
        self._end()
        # Whatever is wrong with the video, such as a full disk, it is not wanted.
        with self._following, suppress(Exception):
            self._recording.close()
        self._delete_replays(keep=0)
        temp_storage().discard(self.folder)

    def _end(self) -> None:
        self._has_ended = True
        self.feed.close()

    def _delete_replays(self, keep: int) -> None:
        with suppress(IndexError):  # Another thread has taken the last.
            while len(self._replays) > keep:
                temp_storage().discard(self._replays.pop(0))
