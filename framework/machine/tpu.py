"""Finding this machine's TPU, and setting the variables that TensorFlow reads on import."""

import importlib.util
import json
import os
import sys
from pathlib import Path

from framework.errors import UserError

_GOOGLE_PCI_VENDOR = "0x1ae0"
_PLUGIN_PATH = "TF_PLUGGABLE_DEVICE_LIBRARY_PATH"
_OURS = "TANDEM_TPU_VARIABLES"  # what was set for an earlier run, of this process or its parent


def has_local_tpu(root: Path = Path("/")) -> bool:
    """TPUs up to v4 are /dev/accelN; later ones are Google's PCI devices, bound to VFIO."""
    return any(root.glob("dev/accel[0-9]*")) or _is_v5_or_later(root)


def set_tpu_variables(tpu: str | None, root: Path = Path("/")) -> None:
    """Set what `hardware.tpu` needs, or None for no TPU. A user's own value is kept."""
    plugin_was_named = _PLUGIN_PATH in os.environ
    for name, value in json.loads(os.environ.pop(_OURS, "{}")).items():
        if os.getenv(name) == value:
            del os.environ[name]
    needed = {}
    if tpu not in (None, "local"):
        needed = {"TPU_LOAD_LIBRARY": "0"}  # on a host of the pod, its server holds the chips
    elif tpu and _is_v5_or_later(root):
        library = os.getenv(_PLUGIN_PATH) or os.getenv("TPU_LIBRARY_PATH") or _libtpu(root)
        needed = {"NEXT_PLUGGABLE_DEVICE_USE_C_API": "true", _PLUGIN_PATH: library}
        if "tensorflow" in sys.modules and not plugin_was_named:
            exports = " ".join(f"{name}={value}" for name, value in needed.items())
            raise UserError(
                "TensorFlow was imported without the plug-in that this TPU needs.\n"
                f"Import it after the run has started, or first set {exports}"
            )
    if ours := {name: value for name, value in needed.items() if name not in os.environ}:
        os.environ.update(ours | {_OURS: json.dumps(ours)})


def _is_v5_or_later(root: Path) -> bool:
    vendors = root.glob("sys/bus/pci/drivers/vfio-pci/*/vendor")
    return any(vendor.read_text().strip() == _GOOGLE_PCI_VENDOR for vendor in vendors)


def _libtpu(root: Path) -> str:
    """Prefer the package's library, whose version tensorflow-tpu pins, to the VM image's."""
    package = importlib.util.find_spec("libtpu")
    folders = (package and package.submodule_search_locations) or []
    for folder in (*map(Path, folders), root / "lib"):
        if (library := folder / "libtpu.so").exists():
            return str(library)
    raise UserError(
        "This TPU needs libtpu.so, which is neither in the libtpu package nor in /lib.\n"
        f"Install the `tpu` extra (docs/guides/cluster.md), or set {_PLUGIN_PATH}."
    )
