"""A page's live sessions: how many may run at once, and when one is deleted."""

from concurrent.futures import Future, ThreadPoolExecutor

from cricshot.errors import CricShotError
from cricshot.pipeline import Pipeline
from cricshot.web.live.session import CameraSession
from cricshot.web.serving import settings
from cricshot.web.serving.job import BusyError
from cricshot.web.serving.storage import temp_storage

BUSY = (
    "The server is busy with somebody else's camera. Try again in a few minutes, or film a stroke "
    "for the Classify tab."
)
DISPLACED = "The camera was stopped, as whoever runs this server has started another."


class SessionRegistry:
    """Holds each session until it is saved or discarded, or its page has gone. For the event loop.

    Attributes:
        followers, replayer: the threads that follow feeds, and the one that encodes replays.
    """

    def __init__(self) -> None:
        self._places = settings.live_places()
        self._sessions: dict[str, CameraSession] = {}
        """The one that was started last is last."""
        self.followers = ThreadPoolExecutor(self._places, "cricshot-live")
        self.replayer = ThreadPoolExecutor(1, "cricshot-live-replay")
        self._closer = ThreadPoolExecutor(1, "cricshot-live-close")

    def find(self, session_id: str) -> CameraSession | None:
        """A session, whose files are then kept for another while."""
        if not (session := self._sessions.get(session_id)) or not session.folder.is_dir():
            return None
        temp_storage().touch(session.folder)
        return session

    def start(self, session_id: str, pipeline: Pipeline, is_speaker: bool) -> CameraSession:
        """Give a new feed to that session, or else to a new one. Raises `BusyError` if it is full.

        The speaker takes a visitor's place, or else that of their own oldest session.
        """
        session = self.find(session_id)
        rivals = [s for s in self._sessions.values() if s.is_running and s is not session]
        is_full = len(rivals) >= self._places
        if is_full and not is_speaker:
            raise BusyError(BUSY)
        session = session or CameraSession(pipeline)
        session.new_feed()
        session.is_speakers = is_speaker
        self._sessions[session.id] = self._sessions.pop(session.id, session)
        if is_full:
            min(rivals, key=lambda rival: rival.is_speakers).feed.close(CricShotError(DISPLACED))
        self.prune()
        return session

    def discard(self, session: CameraSession) -> Future[None]:
        """Forget a session at once, and delete its files when its last frames have been read."""
        self._sessions.pop(session.id, None)
        session.feed.close()
        return self._closer.submit(session.close)

    def prune(self) -> None:
        """Discard those that the storage has swept away, and visitors' surplus stopped ones."""
        for session in [s for s in self._sessions.values() if not s.folder.is_dir()]:
            self.discard(session)
        stopped = [s for s in self._sessions.values() if not (s.is_running or s.is_speakers)]
        for session in sorted(stopped, key=lambda s: bool(s.tally))[: -settings.LIVE_STOPPED]:
            self.discard(session)

    def close(self) -> None:
        """Delete every session. For any thread."""
        for session in list(self._sessions.values()):
            self.discard(session)
        self._closer.shutdown()
