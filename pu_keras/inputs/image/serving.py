"""Encoded images as a graph input, brought to pixels as the image reader does it."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from pu_keras.errors import PUError
from pu_keras.inputs.image.files import count_pixels, decode_image
from pu_keras.inputs.image.spec import ImageSpec
from pu_keras.inputs.raw import Raw
from pu_keras.inputs.serving import Feeds, Serving, Signature

BYTES_SIGNATURE, BYTES_INPUT = "serving_bytes", "image_bytes"
ENCODED_ROWS = 16
MAX_REQUEST_FILES = 256
MAX_REQUEST_PIXELS = 100_000_000

_GREY = (19595 / 65536, 38470 / 65536, 7471 / 65536)  # Pillow's weights
_ORIENTATION_ENTRIES = (  # an EXIF entry up to its value, in both byte orders
    b"\x01\x12\x00\x03\x00\x00\x00\x01\x00",
    b"\x12\x01\x03\x00\x01\x00\x00\x00",
)
_HEADER_BYTES = 2**16


class ImageServing(Serving):
    """A client sends pixels, or the contents of image files to a second signature."""

    spec: ImageSpec

    def signatures(self) -> dict[str, Signature]:
        signatures = super().signatures()
        if self.spec.takes_files:
            inputs = [tf.TensorSpec([None], "string", BYTES_INPUT)]
            signatures[BYTES_SIGNATURE] = Signature(
                inputs, lambda files: to_pixels(files, self.spec.shape)
            )
        return signatures

    def requests(self, rows: Raw) -> Feeds:
        feeds = super().requests(rows)
        if self.spec.takes_files:
            feeds[BYTES_SIGNATURE] = {BYTES_INPUT: np.array([*map(_png, rows[:ENCODED_ROWS])])}
        return feeds

    def check_limits(self, values: dict[str, list[Any]]) -> None:
        files = self._files(values)
        if len(files) > MAX_REQUEST_FILES:
            raise PUError(
                f"A request may have at most {MAX_REQUEST_FILES} image files. "
                f"Received: {len(files):,}"
            )
        if (pixels := sum(_each_file(count_pixels, files))) > MAX_REQUEST_PIXELS:
            raise PUError(
                f"The images of a request may have at most {MAX_REQUEST_PIXELS:,} pixels in all. "
                f"Received: {pixels:,}"
            )

    def read(self, values: dict[str, list[Any]]) -> Raw:
        if not (files := self._files(values)):
            return super().read(values)
        height, width, channels = self.spec.shape
        return np.stack(_each_file(lambda f: decode_image(f, (height, width, channels)), files))

    def _files(self, values: dict[str, list[Any]]) -> list[Any]:
        """The contents of image files, unless the request holds pixels."""
        ((name, rows),) = values.items()
        binary = name == BYTES_INPUT or isinstance(rows[0], bytes)
        return rows if binary and self.spec.takes_files else []


def _each_file(function: Callable[[bytes], Any], files: list[Any]) -> list[Any]:
    results = []
    for i, file in enumerate(files):
        if not isinstance(file, bytes):
            raise PUError(
                f"Row {i + 1}: {BYTES_INPUT!r} must hold an image file, which in JSON is "
                f'{{"b64": "..."}}. Received: {file!r:.60}'
            )
        try:
            results.append(function(file))
        except PUError as error:
            raise PUError(f"Row {i + 1}: the image can't be read: {error}") from None
    return results


def _png(image: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[2] == 1 else image).save(file, "PNG")
    return file.getvalue()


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
