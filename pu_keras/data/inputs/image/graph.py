"""Encoded images as a graph input, brought to pixels as the image reader does it."""

import tensorflow as tf

_GREY = (19595 / 65536, 38470 / 65536, 7471 / 65536)  # Pillow's weights
_ORIENTATION_ENTRIES = (  # an EXIF entry up to its value, in both byte orders
    b"\x01\x12\x00\x03\x00\x00\x00\x01\x00",
    b"\x12\x01\x03\x00\x01\x00\x00\x00",
)
_HEADER_BYTES = 2**16


def to_pixels(files: tf.Tensor, shape: tuple[int, ...]) -> tf.Tensor:
    """uint8 images of one `shape` from the contents of image files."""
    result = tf.TensorSpec(shape, "uint8")
    return tf.map_fn(lambda file: _fit(file, shape), files, fn_output_signature=result)


def _fit(file: tf.Tensor, shape: tuple[int, ...]) -> tf.Tensor:
    height, width, channels = shape
    image = _on_white(_upright(_decode(file), _orientation(file)))
    if channels == 1:
        image = _rounded(tf.reduce_sum(image * _GREY, axis=2, keepdims=True))
    for size in ((tf.shape(image)[0], width), (height, width)):  # Pillow rounds after each pass
        image = _rounded(tf.image.resize(image, size, "bilinear", antialias=True))
    return tf.reshape(tf.cast(image, "uint8"), shape)


def _decode(file: tf.Tensor) -> tf.Tensor:
    image = tf.cond(
        tf.io.is_jpeg(file),
        lambda: tf.io.decode_jpeg(file, dct_method="INTEGER_ACCURATE"),
        lambda: tf.io.decode_image(file, expand_animations=False),
    )
    return tf.ensure_shape(image, (None, None, None))


def _orientation(file: tf.Tensor) -> tf.Tensor:
    """The EXIF orientation, from 1 (upright) to 8. TensorFlow's decoders ignore it."""
    header = tf.strings.substr(file, 0, _HEADER_BYTES)
    values = []
    for entry in _ORIENTATION_ENTRIES:
        text = tf.strings.join([header, entry, b"\x01"])[None]
        after = tf.raw_ops.StringSplitV2(input=text, sep=entry, maxsplit=1).values[1]
        values.append(tf.io.decode_raw(after, "uint8", fixed_length=1)[0])
    value = tf.reduce_max(tf.cast(values, "int32"))
    return tf.where(value <= 8, value, 1)


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    flips = tf.stack(
        [tf.reduce_any(orientation == among) for among in ([3, 4, 7, 8], [2, 3, 6, 7])]
    )
    image = tf.transpose(image, tf.where(orientation >= 5, [1, 0, 2], [0, 1, 2]))
    return tf.reverse(image, tf.where(flips)[:, 0])


def _on_white(image: tf.Tensor) -> tf.Tensor:
    """Float RGB from grey or colour, with or without transparency."""
    image, channels = tf.cast(image, "float32"), tf.shape(image)[2]
    colour = tf.gather(image, tf.where(channels < 3, [0, 0, 0], [0, 1, 2]), axis=2)
    opacity = tf.where(channels % 2 == 0, image[:, :, -1:] / 255, 1.0)
    return tf.ensure_shape(_rounded(255 + (colour - 255) * opacity), (None, None, 3))


def _rounded(image: tf.Tensor) -> tf.Tensor:
    return tf.floor(image + 0.5)
