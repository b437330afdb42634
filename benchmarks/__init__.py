"""Tandem beside its peers: `python -m benchmarks --help`. Every name here is internal."""

import os

from framework.offline import stay_offline

stay_offline()
# These would ask a server for their newest version.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["LIGHTLY_DID_VERSION_CHECK"] = "True"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
