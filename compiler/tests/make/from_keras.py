"""Trains small Keras networks, and exports them through tf2onnx.

Needs tensorflow, tf2onnx, onnxruntime and pillow.
"""

import keras
import tensorflow as tf
import tf2onnx
from drawings import (
    EXPORTS,
    SHEET,
    SIDE,
    TRAINING_IMAGES,
    TRAINING_LABELS,
    pixels,
    record,
)
from keras import layers


def branching() -> keras.Model:
    image = keras.Input((SIDE, SIDE, 3))
    x = layers.Rescaling(1 / 127.5, -1)(image)
    x = layers.ReLU(6)(layers.BatchNormalization(momentum=0.8)(layers.Conv2D(8, 3)(x)))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    x = x + layers.SeparableConv2D(8, 3, padding="same")(x)
    x = layers.PReLU(shared_axes=[1, 2])(x)
    wide = layers.Conv2D(8, 4, strides=2, padding="same", activation="relu")(x)
    x = layers.Concatenate()([wide, layers.AveragePooling2D(2, padding="same")(x)])
    x = layers.Conv2D(12, 1, activation="swish")(layers.Cropping2D(((0, 1), (0, 0)))(x))
    x = layers.GlobalAveragePooling2D()(x)
    return keras.Model(image, layers.Dense(4, "softmax")(x))


def sequential() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((SIDE, SIDE, 1)),
            layers.Conv2D(6, 3, activation="relu"),
            layers.BatchNormalization(momentum=0.8),
            layers.MaxPooling2D(),
            layers.Conv2D(6, 3, strides=2, padding="same", activation="elu"),
            layers.Flatten(),
            layers.Dense(12, lambda x: keras.ops.gelu(x, approximate=True)),
            layers.Dropout(0.1),
            layers.Dense(12, "selu"),
            layers.Dense(1, "sigmoid"),
        ]
    )


class Positions(layers.Layer):
    """Adds a trained embedding of each token's position."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.embedding = layers.Embedding(*shape[1:])
        self.embedding.build()

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        return tokens + self.embedding(keras.ops.arange(tokens.shape[1]))


def transformer() -> keras.Model:
    """A stem with squeeze-and-excitation, and one block of a vision transformer."""
    image = keras.Input((SIDE, SIDE, 3))
    x = layers.Conv2D(16, 4, strides=4, activation="swish")(image)
    gate = layers.Dense(4, "relu")(layers.GlobalAveragePooling2D()(x))
    gate = layers.Reshape((1, 1, 16))(layers.Dense(16, "sigmoid")(gate))
    x = Positions()(layers.Reshape((16, 16))(layers.Multiply()([x, gate])))
    normed = layers.LayerNormalization(epsilon=1e-6)(x)
    x = x + layers.MultiHeadAttention(2, 8)(normed, normed)
    hidden = layers.Dense(32)(layers.LayerNormalization(epsilon=1e-6)(x))
    # tf2onnx writes the exact form with Erfc, which onnxruntime cannot load.
    hidden = keras.ops.gelu(hidden, approximate=True)
    x = layers.LayerNormalization()(x + layers.Dense(16)(hidden))
    x = layers.GlobalAveragePooling1D()(x)
    return keras.Model(image, layers.Dense(4, "softmax")(x))


def export_transformer() -> None:
    keras.utils.set_random_seed(0)
    model = transformer()
    model.compile(keras.optimizers.Adam(0.004), "sparse_categorical_crossentropy")
    model.fit(pixels(TRAINING_IMAGES), TRAINING_LABELS, epochs=15, verbose=0)
    export("keras-transformer", model, 17)
    record("keras-transformer", pixels(SHEET), "probabilities")


def export(name: str, model: keras.Model, opset: int) -> None:
    signature = [tf.TensorSpec(model.input_shape, name="image")]
    function = tf.function(lambda image: model(image, training=False))
    tf2onnx.convert.from_function(
        function, signature, opset=opset, output_path=str(EXPORTS / f"{name}.onnx")
    )


def main() -> None:
    keras.utils.set_random_seed(0)
    model = branching()
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    model.fit(pixels(TRAINING_IMAGES) * 255, TRAINING_LABELS, epochs=4, verbose=0)
    export("keras-branching", model, 13)
    record("keras-branching", pixels(SHEET) * 255, "probabilities")

    model = sequential()
    model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy")
    model.fit(pixels(TRAINING_IMAGES, "L"), TRAINING_LABELS < 2, epochs=4, verbose=0)
    export("keras-sequential", model, 18)
    record("keras-sequential", pixels(SHEET, "L"), "probabilities")

    export_transformer()


if __name__ == "__main__":
    main()
