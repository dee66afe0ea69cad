"""Gives a page its room, and a private page the Room tab."""

import os
from functools import partial

import gradio as gr

from cricshot.web.inputs import Demo
from cricshot.web.room.room import Room
from cricshot.web.room.views import WALL
from cricshot.web.room.wall import Wall
from cricshot.web.serving import settings
from cricshot.web.serving.page import Page


def add_room(demo: Demo) -> None:
    """Add the room's routes. A public page has no tab for it, as its visitors are not speakers."""
    held_bytes = settings.limits_for(demo.page.private).held_bytes
    Wall(demo.page, partial(Room, demo.catalog.live, demo.scheduler.clips, held_bytes))
    if demo.page.private:
        with gr.Tab("Room"):
            gr.HTML(WALL.frame())


def speaker_notice(page: Page, url: str) -> str:
    """The line that tells whoever started a public page how to become its speaker."""
    link = f"{url.rstrip('/').replace('//0.0.0.0', '//localhost')}/wall/?key="
    if os.environ.get(settings.SPEAKER_KEY):
        return f"The speaker's link is {link} followed by the value of {settings.SPEAKER_KEY}."
    if settings.is_a_space():
        # Others may be able to read a Space's log.
        return f"To open a room here, give the Space a secret called {settings.SPEAKER_KEY}."
    return f"The speaker's link, for the room and for going first: {link}{page.speaker_key}"
