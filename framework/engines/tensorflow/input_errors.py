"""Carrying a user's mistake out of `tf.data`, which turns every exception into an OpError."""

import codecs
import re
from collections.abc import Callable

import tensorflow as tf

from framework.errors import UserError

Columns = dict[str, tf.Tensor]  # one row, or a batch with its rows on axis 0

_OPEN, _CLOSE = "<input-error>", "</input-error>"
_MESSAGE = re.compile(f"{_OPEN}(.*?){_CLOSE}", re.DOTALL)
_DAMAGED_RECORD = re.compile(r"(corrupted|truncated) record at \d+")


def explain(error: tf.errors.OpError) -> UserError | None:
    """The mistake behind an error from either loader's dataset, or None if it has another cause."""
    found = _MESSAGE.search(error.message)
    if not found:
        damage = _DAMAGED_RECORD.search(error.message)
        return damage and UserError(
            f"A TFRecord shard in dataset.path is damaged: {damage[0]}.\n"
            "Copy or prepare the set again. With dataset.streaming=false, the shard is named."
        )
    text, _ = codecs.escape_decode(found[1].encode(errors="backslashreplace"))
    return UserError(text.decode(errors="backslashreplace"))


def carried(error: UserError) -> Exception:
    """What a Python generator raises in place of `error`, escaped as `tf.Assert` escapes."""
    text = str(error).encode(errors="backslashreplace").decode()
    return ValueError(_OPEN + text.replace("\\", "\\\\") + _CLOSE)


def each_row(
    batches: tf.data.Dataset,
    work: Callable[[tf.data.Dataset], tf.data.Dataset],
    complaint: str,
) -> tf.data.Dataset:
    """Put each batch's rows through `work`. If one fails, raise its `name` and `complaint`.

    TensorFlow's errors do not say which row they came from. So a failing row is dropped, and found
    by the gap that it leaves in the column `row`, which `work` must pass on.
    """
    count = batches.element_spec["name"].shape[0]

    def process(batch: Columns) -> tf.data.Dataset:
        def check(result: Columns) -> Columns:
            arrived = tf.reduce_any(tf.range(count)[:, None] == result.pop("row"), axis=1)
            name = batch["name"][tf.argmin(tf.cast(arrived, tf.int32))]
            message = tf.strings.join([_OPEN, name, " ", complaint, _CLOSE])
            with tf.control_dependencies([tf.Assert(tf.reduce_all(arrived), [message])]):
                return {key: tf.ensure_shape(x, (count, *x.shape[1:])) for key, x in result.items()}

        rows = tf.data.Dataset.from_tensor_slices(batch | {"row": tf.range(count)})
        rows = work(rows).ignore_errors(log_warning=True)
        # Keeps a batch whose rows all fail from vanishing.
        spare = {key: tf.zeros(spec.shape, spec.dtype) for key, spec in rows.element_spec.items()}
        rows = rows.concatenate(tf.data.Dataset.from_tensors(spare | {"row": -1}))
        return rows.batch(count).take(1).map(traced(check))

    return batches.flat_map(traced(process))


# Nothing here branches on a tensor, and converting the source would take seconds.
traced = tf.autograph.experimental.do_not_convert
