"""Images from folders, as uint8 rows of one shape."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from warnings import catch_warnings

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from pu_keras.data.inputs.folders import file_name, list_files
from pu_keras.data.inputs.image.spec import ImageSpec
from pu_keras.data.inputs.raw import INPUT
from pu_keras.data.inputs.rows import CHUNK_BYTES, collect
from pu_keras.data.inputs.spec import Inputs
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_count
from pu_keras.utils.files import PathLike

Shape = tuple[int, int, int]

DEFAULT_SIDE = 224

MAX_PIXELS = 150_000_000
MAX_SIDE = 4096
"""The longest side that images can be resized to."""

SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff")
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
_GREY_MODES = ("1", "L", "LA", "I", "F")


class _Unreadable(PUError):
    """An image that can't be decoded. The message is the reason."""


def list_images(folder: PathLike) -> list[Path]:
    """The image files in a folder and its subfolders, sorted."""
    return list_files(folder, SUFFIXES, "JPEG, PNG, WebP, BMP or TIFF images")


def read_image_folders(
    folders: Sequence[PathLike],
    *,
    size: int | tuple[int, int] | None = None,
    warnings: list[str] | None = None,
) -> tuple[Inputs, list[int]]:
    """The readable images of all `folders` in one shape, and how many came from each.

    `size` is a side or (height, width). By default it is the median, at most `DEFAULT_SIDE`.
    Warnings are printed, and added to the list `warnings`.
    """
    sides = None if size is None else _check_size(size)
    roots = [Path(folder) for folder in folders]
    listed = [list_images(root) for root in roots]
    shape = _common_shape([path for paths in listed for path in paths], sides)
    names: list[str] = []
    counts = [0] * len(roots)

    def chunks() -> Iterator[np.ndarray]:
        for i, (root, paths) in enumerate(zip(roots, listed, strict=True)):
            decoded = _decode(paths, shape, f"Reading {root}", "Skipped", warnings)
            for part, pixels, errors in decoded:
                good = [j for j, error in enumerate(errors) if not error]
                names.extend(file_name(part[j], root) for j in good)
                counts[i] += len(good)
                yield pixels[good]
            if not counts[i]:
                raise PUError(f"None of the images in {root} can be read, such as {paths[0].name}.")

    rows = collect(chunks())
    return Inputs(ImageSpec(shape), {INPUT: rows}, kept={"file": _texts(names)}), counts


def iter_images(source: PathLike | Sequence[PathLike], shape: Shape) -> Iterator[Inputs]:
    """Yields the images of a folder, a file or a list of files, in chunks.

    An unreadable image is a row of zeros, with the reason in `kept["error"]`.
    """
    root = None
    if not isinstance(source, str | os.PathLike):
        paths = [Path(path) for path in source]
        if not paths:
            raise PUError("The list of images is empty.")
    elif Path(source).is_file():
        root, paths = Path(source).parent, [Path(source)]
    else:
        root, paths = Path(source), list_images(source)
    spec = ImageSpec(tuple(shape))
    for part, pixels, errors in _decode(paths, shape, "Scoring images", "No score for"):
        names = [file_name(path, root) for path in part]
        yield Inputs(spec, {INPUT: pixels}, kept={"file": _texts(names), "error": _texts(errors)})


def fit_image(pixels: np.ndarray, shape: Shape) -> np.ndarray:
    """Brings a uint8 image of any size and 1 to 4 channels to `shape`, as a file would be."""
    pixels = np.asarray(pixels)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    layout = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if pixels.dtype != np.uint8 or not layout or not pixels.size:
        raise PUError(
            "An image must be uint8, of shape (height, width) or (height, width, 1 to 4 "
            f"channels). Received: {pixels.dtype} of shape {pixels.shape}"
        )
    return _fit(Image.fromarray(pixels), shape)


def count_pixels(content: bytes) -> int:
    """Returns how many pixels the contents of an image file hold, from its header alone."""
    with _open(content) as image:
        return image.width * image.height


def decode_image(content: bytes, shape: Shape) -> np.ndarray:
    """Returns the pixels that a file with these contents gives. An error holds only the reason."""
    return _pixels(content, shape)[0]


def _check_size(size: int | tuple[int, int]) -> tuple[int, int]:
    sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(sides) != 2 or max(check_count("size", side) for side in sides) > MAX_SIDE:
        raise PUError(
            f"`size` must be one side or (height, width), each at most {MAX_SIDE}. "
            f"Received: {size!r}"
        )
    return int(sides[0]), int(sides[1])


def _texts(texts: list[str]) -> np.ndarray:
    return np.array(texts, np.dtypes.StringDType())


@contextmanager
def _open(source: Path | bytes) -> Iterator[Image.Image]:
    name = source if isinstance(source, Path) else "The image"
    too_large = PUError(f"{name} has more than {MAX_PIXELS:,} pixels, which is the limit.")
    try:
        if isinstance(source, Path) and source.exists() and not source.is_file():
            raise _Unreadable("not a regular file")
        # Given a path, Pillow maps an uncompressed TIFF into memory and garbles a rotated one.
        with (
            source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file,
            catch_warnings(action="ignore"),
            Image.open(file, formats=_FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except PUError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise _Unreadable("empty, damaged or not in a supported format") from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files
        raise _Unreadable(getattr(error, "strerror", None) or str(error) or "damaged") from None


def _common_shape(paths: list[Path], sides: tuple[int, int] | None) -> Shape:
    """The shape that suits these images, from their headers."""
    sizes, colour = [], False
    with progress.bar("Checking images", len(paths), "image") as bar:
        for path in paths:
            bar.update()
            try:
                with _open(path) as image:
                    sizes.append(_upright_size(image))
                    colour = colour or not _is_grey(image)
            except _Unreadable:
                continue  # it is named when its turn comes to be decoded
    if sides is None:
        median = np.median(sizes, axis=0) if sizes else np.ones(2)
        height, width = np.maximum(1, np.rint(median * min(1, DEFAULT_SIDE / median.max())))
        sides = int(height), int(width)
    return (*sides, 3 if colour else 1)


def _upright_size(image: Image.Image) -> tuple[int, int]:
    # A TIFF reports its upright size, and asking a PNG for absent EXIF data would decode it.
    turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return image.size if turned else (image.height, image.width)


def _is_grey(image: Image.Image) -> bool:
    """Whether an image has no colour, in whatever mode it was saved."""
    if image.mode.split(";")[0] in _GREY_MODES:
        return True
    pixels = np.asarray(_flatten(image).convert("RGB"))
    return bool((pixels == pixels[..., :1]).all())


def _decode(
    paths: list[Path], shape: Shape, action: str, outcome: str, warnings: list[str] | None = None
) -> Iterator[tuple[list[Path], np.ndarray, list[str]]]:
    """Yields paths, their pixels and their errors, a few megabytes at a time."""
    step = max(1, min(4096, CHUNK_BYTES // int(np.prod(shape))))
    peaks: list[int] = []
    with progress.bar(action, len(paths), "image") as bar:
        for start in range(0, len(paths), step):
            part = paths[start : start + step]
            pixels, errors = np.zeros((len(part), *shape), np.uint8), [""] * len(part)
            for i, path in enumerate(part):
                try:
                    pixels[i], peak = _pixels(path, shape)
                    if peak is not None:
                        peaks.append(peak)
                except _Unreadable as error:
                    errors[i] = str(error)
                    progress.say(
                        f"{outcome} {file_name(path, None)}, which can't be read: {error}."
                    )
                bar.update()
            yield part, pixels, errors
    if peaks and 0 < max(peaks) < 2**14:
        bits = max(8, (max(peaks).bit_length() + 1) // 2 * 2)
        warning = (
            f"No 16-bit image in {paths[0].parent} has a value above {max(peaks):,} of "
            f"65,535, so they are read as nearly black and lose detail. If they hold {bits} bits, "
            f"multiply the values of all of them by {2 ** (16 - bits)}, for training and "
            "prediction alike."
        )
        progress.say(f"Warning: {warning}")
        if warnings is not None:
            warnings.append(warning)


def _pixels(source: Path | bytes, shape: Shape) -> tuple[np.ndarray, int | None]:
    """An image's pixels in `shape`, and its highest value if it has 16 bits."""
    with _open(source) as image:
        ImageOps.exif_transpose(image, in_place=True)
        peak = int(np.asarray(image).max()) if image.mode.startswith("I") else None
        return _fit(image, shape), peak


def _flatten(image: Image.Image) -> Image.Image:
    """The image with 8 bits a channel, on white where it was transparent."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32))
        top = 1 if image.mode == "F" else 65535
        if values.min() < 0 or values.max() > top:
            raise _Unreadable(f"its values must lie between 0 and {top}")
        return Image.fromarray(np.rint(values * (255 / top)).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _fit(image: Image.Image, shape: Shape) -> np.ndarray:
    height, width, channels = shape
    if channels not in (1, 3):
        raise PUError(f"Images can be brought to 1 or 3 channels only. Received shape: {shape}")
    image = _flatten(image).convert("L" if channels == 1 else "RGB")
    return np.array(image.resize((width, height), Image.Resampling.BILINEAR)).reshape(shape)
