"""What `loader=graph` can deliver, checked before TensorFlow is imported."""

from pathlib import PurePath

from framework.data.feed import Feed
from framework.data.source import InFiles, InMemory, InPack
from framework.errors import UserError

_EXTENSIONS = (".jpg", ".jpeg", ".jpe", ".jfif", ".png")


def check_graph_feed(feed: Feed) -> None:
    """Raise a UserError if `tf.data` operations alone cannot deliver `feed`."""
    feed.policy.refuse_callables("graph")
    storage = feed.source.storage()
    if isinstance(storage, InPack):
        raise UserError("loader=graph cannot read a pack.\nSet dataset.packed=null.")
    if feed.streaming and (storage is None or isinstance(storage, InMemory | InFiles)):
        raise UserError(
            "dataset.streaming=true needs a TFDS dataset in TFRecord shards, and this is not one.\n"
            "Set dataset.streaming=false" + (" and use loader=host." if storage is None else ".")
        )
    if feed.streaming and feed.policy.repeat:
        raise UserError(
            "Repeat needs random access, and dataset.streaming=true reads in sequence.\n"
            "Set dataset.streaming=false, or remove Repeat from augmentation.train."
        )
    if storage is None:
        raise UserError(
            "loader=graph reads arrays in memory, image files and TFRecord shards, but this "
            "dataset can only be read by Python code.\nUse loader=host."
        )
    if isinstance(storage, InFiles):
        for path in storage.paths:
            if not path.lower().endswith(_EXTENSIONS):
                raise UserError(
                    f"loader=graph decodes JPEG and PNG only, and {path} is a "
                    f"{PurePath(path).suffix} file.\nUse loader=host, or convert the images."
                )
