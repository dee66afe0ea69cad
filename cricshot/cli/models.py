"""List the shipped models and the shots that each knows."""

import json
from argparse import ArgumentParser, Namespace


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list")


def run(options: Namespace) -> int:
    from cricshot.models.bundle import find_bundle, load_bundle, shipped_models, untrained_bundle

    rows = []
    for name in shipped_models():
        config = load_bundle(find_bundle(name)).config
        # Counted for ten classes, as published models are.
        twin = untrained_bundle(config.model_copy(update={"labels": tuple("0123456789")}))
        count = sum(parameter.numel() for parameter in twin.parts().parameters())
        rows.append({"name": name, "trainable_parameters": count, "labels": config.labels})
        if not options.json:
            print(f"{name}: {count:,} trainable parameters; {', '.join(config.labels)}")
    if options.json:
        print(json.dumps(rows))
    return 0
