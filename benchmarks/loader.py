"""Time the host loader beside torchvision's DataLoader, on the same images, policy and cores."""

from benchmarks.command import parser_for, session


def main() -> None:
    options = parser_for("python -m benchmarks.loader", __doc__).parse_args()
    with session([]) as scratch:
        from benchmarks.races import OURS, SIMCLR_32, SIMCLR_224, TORCHVISION
        from benchmarks.report import announced, show_races
        from benchmarks.table import Row

        setting = announced(options, scratch)
        rows = {
            SIMCLR_32: Row("SimCLR, two views, 32 px", OURS, TORCHVISION, 30),
            SIMCLR_224: Row("SimCLR, two views, 224 px, from JPEG", OURS, TORCHVISION, 5),
        }
        show_races((setting.loaders(work, row) for work, row in rows.items()), options)


if __name__ == "__main__":
    main()
