"""Tandem's input factory in a tf.distribute loop. The arguments are those of recipes.classify."""

import sys

import keras
import tensorflow as tf

import framework


def main() -> None:
    settings = framework.compose("classify", ["engine=tensorflow", "epochs=5", *sys.argv[1:]])
    keras.utils.set_random_seed(settings.seed)
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    strategy = tf.distribute.MirroredStrategy(devices)
    with strategy.scope():
        model = keras.Sequential(
            [
                keras.Input((settings.image_size, settings.image_size, 3)),
                keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
                keras.layers.Flatten(),
                keras.layers.Dense(len(framework.classes(settings))),
            ]
        )
        optimizer = keras.optimizers.Adam(0.01)
        optimizer.build(model.trainable_variables)

    def learn(batch: dict[str, tf.Tensor]) -> None:
        with tf.GradientTape() as tape:
            logits = model(batch["image"], training=True)
            errors = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["label"], logits)
            loss = tf.reduce_sum(errors) / settings.batch_size  # which is global
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    def score(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        right = tf.argmax(model(batch["image"]), axis=1) == batch["label"]
        real = batch["mask"]  # the last batch is padded, so that all replicas take the same steps
        return tf.math.count_nonzero([right & real, real], axis=1)

    train_step = tf.function(lambda batch: strategy.run(learn, (batch,)))
    eval_step = tf.function(
        lambda batch: strategy.reduce("sum", strategy.run(score, (batch,)), None)
    )

    # The training stream holds all epochs, and ends after the last step.
    for batch in strategy.distribute_datasets_from_function(framework.input_fn(settings)):
        train_step(batch)
    held_out = strategy.distribute_datasets_from_function(framework.input_fn(settings, "eval"))
    right, seen = tf.add_n([eval_step(batch) for batch in held_out]).numpy()
    print(f"Accuracy: {right / seen:.1%} of {seen} images, on {len(devices)} device(s)")


if __name__ == "__main__":
    main()
