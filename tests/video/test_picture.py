import av
import numpy as np

from cricshot.video.picture import Picture
from tests.videos import HEIGHT, WIDTH, picture


def test_frame_stored_bottom_up_is_read_the_right_way_up():
    graph = av.filter.Graph()
    source = graph.add_buffer(width=WIDTH, height=HEIGHT, format="yuv420p", time_base=1)
    graph.link_nodes(source, graph.add("vflip"), graph.add("buffersink")).configure()
    graph.push(av.VideoFrame.from_ndarray(picture(0), "rgb24").reformat(format="yuv420p"))
    frame = graph.pull()
    assert frame.planes[0].line_size < 0
    assert np.abs(Picture.of(frame).rgb().astype(int) - picture(0)[::-1]).mean() < 2
