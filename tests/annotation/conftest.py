import os

import httpx
import pytest
from label_studio_sdk import LabelStudio

from annotation import local_server
from annotation.jobs import use_model
from annotation.label_studio import open_project
from cricshot.dataset.label_studio import CLIP, FPS, to_results
from cricshot.dataset.labels import Annotation


@pytest.fixture(scope="session")
def label_studio(own_settings):
    """A real server, installed and started as `up` does it: its address, and the login."""
    if not os.environ.get("CRICSHOT_LABEL_STUDIO_ENV"):
        pytest.skip("CRICSHOT_LABEL_STUDIO_ENV is not set")
    try:
        yield local_server.start(18080), local_server.credentials()
    finally:
        local_server.stop()


@pytest.fixture(scope="session")
def label_studio_folder(label_studio):
    return local_server.folder()


class Annotators:
    """People at work in a store's project, through the API."""

    def __init__(self, store, url, token):
        self.store, self.url, self.client = store, url, LabelStudio(base_url=url, api_key=token)

    @property
    def project(self):
        with open_project(self.store) as project:
            return project.id

    def tasks(self):
        return list(self.client.tasks.list(project=self.project))

    def task(self, name):
        [task] = [t for t in self.tasks() if t.data[CLIP] == self.store.find(name).id]
        return task

    def another(self, number=0):
        name = f"{self.store.id}-{number}"
        return self.client.users.create(email=f"{name}@cricshot.invalid", username=name).id

    def label(self, name, shot, user=None):
        task = self.task(name)
        result = to_results(Annotation(shot=shot), task.data[FPS])
        by = {"completed_by": user} if user else {}
        return self.client.annotations.create(task.id, result=result, **by).id

    def next_task(self):
        """The name of the clip that "Label All Tasks" would serve; None if there is none."""
        address = f"{self.url}/api/projects/{self.project}/next"
        served = httpx.get(address, headers=self.client.get_auth_headers())
        return self.store.clip(served.json()["data"][CLIP]).name if served.is_success else None


@pytest.fixture
def annotators(label_studio, store, small_bundle, monkeypatch):
    """The server is used as a team's would be, by its address and a token."""
    url, login = label_studio
    monkeypatch.setenv("LABEL_STUDIO_URL", url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", login.token)
    use_model(str(small_bundle))
    return Annotators(store, url, login.token)


@pytest.fixture
def logged_in(label_studio, open_page):
    url, login = label_studio
    page = open_page(url, our_scripts=False)
    page.fill("#email", login.email)
    page.fill("#password", login.password)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda address: "login" not in address)
    return page
