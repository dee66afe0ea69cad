"""Push a model and its card to the Hugging Face Hub, in private unless told otherwise."""

from argparse import ArgumentParser, Namespace

from cricshot.cli.options import add_model


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("repository", metavar="HUB_ID", help="such as your-name/cricshot-club")
    add_model(parser)
    parser.add_argument("--public", action="store_true", help="let anybody download it")


def run(options: Namespace) -> int:
    from cricshot.models.bundle import find_bundle
    from cricshot.reports.publish import publish

    address = publish(find_bundle(options.model), options.repository, options.public)
    print(f"Published {'in public' if options.public else 'in private'} at {address}")
    return 0
