"""List the models on this machine and the shots that each knows."""

import json
from argparse import ArgumentParser, Namespace


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list")


def run(options: Namespace) -> int:
    from cricshot.models.bundle import named_models, read_config, untrained_bundle
    from cricshot.models.history import live_model

    rows = []
    for name, folder in named_models().items():
        config, live = read_config(folder), name == live_model()
        # Counted for ten classes, as published models are.
        twin = untrained_bundle(config.model_copy(update={"labels": tuple("0123456789")}))
        count = sum(parameter.numel() for parameter in twin.parts().parameters())
        rows.append(
            {"name": name, "trainable_parameters": count, "labels": config.labels, "live": live}
        )
        if not options.json:
            labels = ", ".join(config.labels)
            print(f"{name}{' (live)' * live}: {count:,} trainable parameters; {labels}")
    if options.json:
        print(json.dumps(rows))
    return 0
