"""Learn a translation from pairs of images: `python -m recipes.pix2pix --help`."""

from framework.cli.entrypoint import main
from framework.workloads.translation import PIX2PIX

if __name__ == "__main__":
    main(PIX2PIX)
