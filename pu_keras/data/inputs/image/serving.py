"""How exports and the server take images."""

import io
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from pu_keras.data.inputs.image.files import count_pixels, decode_image
from pu_keras.data.inputs.image.spec import ImageSpec
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.serving import SIGNATURE, Feeds, Serving
from pu_keras.data.inputs.spec import Tensor
from pu_keras.utils.errors import PUError

BYTES_SIGNATURE, BYTES_INPUT = "serving_bytes", "image_bytes"
ENCODED_ROWS = 16
MAX_REQUEST_FILES = 256
MAX_REQUEST_PIXELS = 100_000_000


class ImageServing(Serving):
    """A client sends pixels, or the contents of image files to a second signature."""

    spec: ImageSpec

    @cached_property
    def inputs(self) -> dict[str, dict[str, Tensor]]:
        files = {BYTES_SIGNATURE: {BYTES_INPUT: Tensor((), "string")}}
        return {SIGNATURE: self.spec.tensors} | (files if self.spec.takes_files else {})

    def to_raw(self, signature: str, *tensors: Any) -> Raw:
        from pu_keras.data.inputs.image.graph import to_pixels

        return tensors[0] if signature == SIGNATURE else to_pixels(tensors[0], self.spec.shape)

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
