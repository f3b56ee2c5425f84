"""Reads images from folders, files and arrays."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.data.inputs import kind
from pu_keras.data.inputs.array.checks import are_images, as_rows, joined
from pu_keras.data.inputs.datasets import in_parts
from pu_keras.data.inputs.image import files
from pu_keras.data.inputs.image.spec import ImageSpec
from pu_keras.data.inputs.kind import Chunk, InputKind, Sources
from pu_keras.data.inputs.raw import INPUT
from pu_keras.data.inputs.rows import Rows, in_chunks
from pu_keras.data.inputs.spec import Inputs
from pu_keras.data.tables.sources import is_table
from pu_keras.utils.errors import PUError

if TYPE_CHECKING:
    from pu_keras.data.inputs.serving import Serving


class ImageKind(InputKind):
    spec = ImageSpec
    description = "uint8 images (0 to 255)"
    options = ("image_size",)

    def claims(self, source: Any) -> bool:
        return Path(source).is_dir() if kind.is_path(source) else are_images(source)

    def read(self, sources: Sources, image_size: Any = None, **options: Any) -> Inputs:
        folders = [source for source in sources.values() if kind.is_path(source)]
        if len(folders) == len(sources):
            found: list[str] = []
            inputs, counts = files.read_image_folders(folders, size=image_size, warnings=found)
            inputs = replace(inputs, warnings=tuple(found))
            return kind.labeled_by_role(inputs, dict(zip(sources, counts, strict=True)))
        if folders:
            raise PUError(f"Give all images as folders, or all as arrays. Received: {folders[0]}")
        if image_size is not None:
            raise PUError("`image_size` has no effect on an array of images. Leave it out.")
        rows = joined(sources)
        inputs = Inputs(ImageSpec(_with_channels(rows.shape[1:])), {INPUT: rows})
        return kind.labeled_by_role(inputs, {role: len(part) for role, part in sources.items()})

    def read_new(self, spec: ImageSpec, source: Any, **options: Any) -> Iterator[Chunk]:
        spec.refuse_table_options(options)
        if is_table(source):
            raise PUError(
                f"This classifier reads {spec.layout()}: a folder of images, or a .npy file. "
                f"Received: {kind.name_of(source)}"
            )
        listed = isinstance(source, list | tuple) and source and kind.is_path(source[0])
        if listed or (kind.is_path(source) and not kind.is_npy(source)):
            for inputs in files.iter_images(source, _shape(spec)):
                pixels = inputs.rows[np.arange(len(inputs))]
                yield Chunk(pixels, inputs.kept, inputs.kept["error"] != "")
            return
        for part in in_parts("x", source):
            rows = as_rows("x", part)
            _check(rows, spec, str(source) if kind.is_path(source) else "`x`")
            for chunk in in_chunks(rows):
                yield Chunk(_resized(chunk, spec), {})

    def serving(self, spec: ImageSpec) -> "Serving":
        from pu_keras.data.inputs.image.serving import ImageServing

        return ImageServing(spec)


def _with_channels(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(shape) if len(shape) == 3 else (*shape, 1)


def _shape(spec: ImageSpec) -> files.Shape:
    height, width, channels = spec.shape
    return height, width, channels


def _check(rows: Rows, spec: ImageSpec, name: str) -> None:
    """Refuses what isn't a batch of images that can be brought to the spec's shape."""
    found = _with_channels(rows.shape[1:])
    alone = rows.shape == spec.shape[:2] or (len(rows.shape) == 3 and rows.shape[2] <= 4)
    if alone and found != spec.shape:
        raise PUError(
            f"{name} must be a batch of images; use x[None] for one. Received: {rows.shape}"
        )
    if not are_images(rows):
        raise PUError(
            f"{name} must hold uint8 images (0 to 255), like the training data. "
            f"Received: {rows.dtype} rows of shape {rows.shape[1:]}"
        )
    if found != spec.shape and not spec.takes_files:
        raise PUError(f"The rows of {name} must have the shape {spec.shape}. Received: {found}")


def _resized(images: np.ndarray, spec: ImageSpec) -> np.ndarray:
    images = images.reshape(-1, *_with_channels(images.shape[1:]))
    if images.shape[1:] == spec.shape:
        return images
    return np.stack([files.fit_image(image, _shape(spec)) for image in images])
