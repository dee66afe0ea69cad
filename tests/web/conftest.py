import pytest

from tests.web import crowd


@pytest.fixture(scope="module")
def site():
    """A public page with three places in its queue for clips."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cricshot.web.serving.job_queue.CLIP_PLACES", 3)
        with crowd.public_page() as served:
            yield served
