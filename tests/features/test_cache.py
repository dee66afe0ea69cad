from unittest.mock import Mock

import numpy as np
import pytest

from cricshot.features import cache
from cricshot.features.cache import CachedClip, FeatureCache
from cricshot.features.motion import Motion
from cricshot.video.reader import read_clip

pytestmark = pytest.mark.usefixtures("new_home")


@pytest.fixture
def new_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path))


def test_each_crop_is_computed_once_for_each_recipe():
    model = Mock(side_effect=lambda crops: crops.mean(axis=(1, 2)))
    crops = np.arange(4, dtype=np.uint8)[:, None, None, None] * np.ones((2, 2, 3), np.uint8)
    FeatureCache("test", "one").per_crop(model)(crops[:2])
    assert FeatureCache("test", "one").per_crop(model)(crops)[:, 0].tolist() == [0, 1, 2, 3]
    assert model.call_count == 4
    FeatureCache("test", "another").per_crop(model)(crops)
    assert model.call_count == 8


def test_an_entry_that_was_cut_short_is_computed_again(tmp_path):
    FeatureCache("test")["key"] = {"value": np.zeros(9)}
    [entry] = tmp_path.rglob("key")
    entry.write_bytes(entry.read_bytes()[:-8])
    assert FeatureCache("test").get("key", lambda: {"value": np.ones(9)})["value"].all()


def test_a_cached_clip_gets_the_files_answer_and_is_decoded_only_for_a_new_version(
    pipeline, pull_clip, monkeypatch
):
    wanted = pipeline.analyse(read_clip(pull_clip), "a")
    monkeypatch.setattr(cache, "read_clip", decode := Mock(wraps=read_clip))

    def decodes():
        decode.reset_mock()
        assert pipeline.analyse(CachedClip(pull_clip), "a") == wanted
        return decode.call_count

    assert [decodes(), decodes()] == [1, 0]
    monkeypatch.setattr(Motion, "version", 2)
    assert [decodes(), decodes()] == [1, 0]
    monkeypatch.setattr(cache, "PREPROCESSING_VERSION", 0)
    assert decodes() == 1
