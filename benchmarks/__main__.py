"""Time Tandem beside its peers, and print the tables of docs/results.md."""

from benchmarks.command import parser_for, session

_PEERS = {
    "small": ("albumentations", "kornia", "lightly", "tensorflow"),
    "photos": ("albumentations", "lightly"),
    "dino": ("lightly",),
    "shards": ("datasets", "webdataset"),
    "graph": ("tensorflow",),
    "threads": (),
    "beams": ("transformers",),
    "translating": ("ctranslate2",),
    "steps": ("tensorflow",),
    "pretraining": ("lightly",),
    "sweep": ("tensorflow",),
    "answers": (),
    "files": (),
    "memory": ("tensorflow",),
    "accumulation": ("tensorflow",),
    "gpu": ("kornia", "pytest"),
}


def main() -> None:
    parser = parser_for("python -m benchmarks", __doc__)
    names = ", ".join(_PEERS)
    parser.add_argument("parts", nargs="*", help=f"of {names} (default: all but gpu)")
    options = parser.parse_args()
    if options.text_run and not options.sentences:
        parser.error("--text-run needs --sentences.")
    if unknown := [part for part in options.parts if part not in _PEERS]:
        parser.error(f"there is no part {unknown[0]}. The parts are: {names}.")
    parts = options.parts or [part for part in _PEERS if part != "gpu"]
    with session(dict.fromkeys(x for part in parts for x in _PEERS[part])) as scratch:
        from benchmarks.report import report

        report(parts, options, scratch)


if __name__ == "__main__":
    main()
