"""Starts the demo, and the annotation page when local. The options are ``cricshot serve``'s."""

import sys
from argparse import ArgumentParser, Namespace

from cricshot.cli import serve
from cricshot.cli.main import run_command
from cricshot.errors import MissingExtraError
from cricshot.extras import require
from cricshot.runtime import device
from cricshot.web.serving.settings import is_local

if device.is_zero_gpu():
    import spaces

    @spaces.GPU(duration=5)  # type: ignore[untyped-decorator]
    def lent_gpu() -> str:
        """ZeroGPU starts no Space without such a function. Answers need none, and use no quota."""
        return device.gpu_name()


def run(options: Namespace) -> int:
    if options.public or not is_local(options.host):
        return serve.run(options)
    try:
        require("annotate", "The annotation page")
    except MissingExtraError as error:
        print(f"* {error}", flush=True)
        return serve.run(options)
    from annotation.page.server import serve_page
    from cricshot.dataset.store import Store

    with serve_page(Store(), port=None) as address:
        print(f"* The annotation page, for this machine only: {address}", flush=True)
        return serve.run(options)


if __name__ == "__main__":
    parser = ArgumentParser(prog="app.py", description=__doc__)
    serve.add_options(parser)
    parser.set_defaults(run=run)
    sys.exit(run_command(parser, None))
