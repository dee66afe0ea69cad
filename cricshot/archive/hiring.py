"""Chooses the crew that the user asked for."""

from collections.abc import Iterator
from contextlib import contextmanager

from cricshot.archive.cluster import check_installed, joined_ray, local_ray
from cricshot.archive.crew import Crew


@contextmanager
def hired(model: str | None, workers: int | None, address: str | None) -> Iterator[Crew]:
    """This process; or `workers` on a Ray of our own; or on the cluster at `address`."""
    on_ray = bool(workers or address)
    if on_ray:
        check_installed()

    import torch

    from cricshot.archive.model import PackedModel, load_here

    if not on_ray:
        yield load_here(model)
        return
    packed, threads = PackedModel.of(model), torch.get_num_threads()
    with joined_ray(address, workers) if address else local_ray(workers or 1, threads) as seats:
        from cricshot.archive.ray_crew import RayCrew

        with RayCrew(packed, seats) as crew:
            yield crew
