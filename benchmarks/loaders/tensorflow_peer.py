"""SimCLR's policy as `tf.data`'s guide would have it: one image at a time, mapped in parallel."""

from collections.abc import Callable, Iterator

import tensorflow as tf

from benchmarks.work import MIN_AREA, Images, Work


def plain(work: Work, images: Images, cores: int, antialias: bool = False) -> Iterator[tf.Tensor]:
    """Without blur or antialiasing, this is the host's work in SimCLR's original code."""
    brightness, contrast, saturation, hue = work.jitter

    def jitter(image: tf.Tensor) -> tf.Tensor:
        steps = [
            lambda x: x * tf.random.uniform((), 1 - brightness, 1 + brightness),
            lambda x: tf.image.random_contrast(x, 1 - contrast, 1 + contrast),
            lambda x: tf.image.random_saturation(x, 1 - saturation, 1 + saturation),
            lambda x: tf.image.random_hue(x, hue),
        ]
        for which in tf.unstack(tf.random.shuffle(tf.range(4))):
            image = tf.switch_case(which, [lambda f=step, x=image: f(x) for step in steps])
            image = tf.clip_by_value(image, 0, 1)
        return image

    def view(image: tf.Tensor) -> tf.Tensor:
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.shape(image),
            tf.zeros((1, 0, 4)),
            min_object_covered=0,
            area_range=(MIN_AREA, 1),
            use_image_if_no_bounding_boxes=True,
        )
        crop = tf.ensure_shape(tf.slice(image, begin, size), (None, None, 3))
        x = tf.image.resize(crop, [work.size] * 2, "bicubic", antialias=antialias)
        x = tf.clip_by_value(x / 255, 0, 1)
        x = _sometimes(0.8, jitter, tf.image.random_flip_left_right(x))
        return _sometimes(0.2, lambda x: tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(x)), x)

    def views(item: tf.Tensor) -> tuple[tf.Tensor, ...]:
        if item.dtype == tf.string:
            item = tf.io.decode_jpeg(tf.io.read_file(item), 3, dct_method="INTEGER_ACCURATE")
        return tuple(view(item) for _ in range(work.views))

    items = tf.data.Dataset.from_tensor_slices(images.items()).shuffle(10_000).repeat()
    batches = items.map(views, tf.data.AUTOTUNE).batch(work.batch_size, drop_remainder=True)
    options = tf.data.Options()
    options.threading.private_threadpool_size = cores
    options.threading.max_intra_op_parallelism = 1
    return (batch[0] for batch in batches.prefetch(tf.data.AUTOTUNE).with_options(options))


def _sometimes(chance: float, change: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    return tf.cond(tf.random.uniform(()) < chance, lambda: change(x), lambda: x)
