import numpy as np
import pytest
from PIL import Image

from pu_keras.data.inputs.image import files as images
from pu_keras.data.inputs.image.files import (
    count_pixels,
    decode_image,
    fit_image,
    iter_images,
    list_images,
    read_image_folders,
)
from pu_keras.utils.errors import PUError


def put(path, mode="RGB", colour=(200, 100, 0), size=(6, 4), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path, **options)
    return path


def test_listing(tmp_path, capsys):
    for name in ("b/z.PNG", "a.jpg", "__MACOSX/a.jpg", ".cache/c.png", "._a.jpg"):
        put(tmp_path / name)
    (tmp_path / "notes.txt").touch()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert list_images(tmp_path) == [tmp_path / "a.jpg", tmp_path / "b/z.PNG"]
    assert capsys.readouterr().err.count("skipped") == 1
    (tmp_path / "none").mkdir()
    with pytest.raises(PUError, match="holds no JPEG"):
        list_images(tmp_path / "none")


@pytest.mark.parametrize(
    ("name", "mode", "colour", "expected"),
    [
        ("a.bmp", "RGB", (200, 100, 0), (200, 100, 0)),
        ("a.webp", "RGB", (200, 100, 0), (200, 100, 0)),
        ("a.png", "P", (200, 100, 0), (200, 100, 0)),
        ("a.png", "RGBA", (0, 0, 255, 51), (204, 204, 255)),
        ("a.png", "LA", (0, 0), (255, 255, 255)),
        ("a.png", "1", 1, (255, 255, 255)),
        ("a.png", "I;16", 257 * 100, (100, 100, 100)),
        ("a.tif", "I;16B", 257 * 100, (100, 100, 100)),
        ("a.tif", "F", 0.2, (51, 51, 51)),
        ("a.jpg", "CMYK", (255, 0, 0, 0), (0, 255, 255)),
    ],
)
def test_modes(name, mode, colour, expected, tmp_path):
    (inputs,) = iter_images(put(tmp_path / name, mode, colour), (2, 2, 3))
    np.testing.assert_allclose(inputs.rows, np.broadcast_to(expected, (1, 2, 2, 3)), atol=2)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg", "a.webp"])
def test_exif_rotation(name, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the stored left edge is the top
    stored = np.repeat([[0] * 16 + [255] * 16], 16, axis=0).astype(np.uint8)
    Image.fromarray(stored).save(tmp_path / name, exif=exif)
    inputs, _ = read_image_folders([tmp_path])
    assert inputs.spec.shape[:2] == (32, 16)
    assert inputs.rows[0, :12].max() < 10
    assert inputs.rows[0, 20:].min() > 245


def test_default_shape(tmp_path):
    for i, size in enumerate([(10, 10), (448, 100), (900, 300)]):
        put(tmp_path / f"grey/{i}.png", "RGB", (9, 9, 9), size)
    put(tmp_path / "colour/sub/a.png")
    assert read_image_folders([tmp_path / "grey"])[0].spec.shape == (50, 224, 1)
    inputs, counts = read_image_folders([tmp_path / "grey", tmp_path / "colour"], size=(3, 5))
    assert (inputs.rows.shape, counts) == ((4, 3, 5, 3), [3, 1])
    assert inputs.kept["file"].tolist() == ["0.png", "1.png", "2.png", "sub/a.png"]
    with pytest.raises(PUError, match="`size`"):
        read_image_folders([tmp_path], size=0)


def test_unreadable_images(tmp_path, capsys):
    good = put(tmp_path / "a.png", size=(64, 64))
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/cut.png").write_bytes(good.read_bytes()[:70])
    (tmp_path / "bad/empty.jpg").touch()
    assert read_image_folders([tmp_path])[1] == [1]
    assert "cut.png" in capsys.readouterr().err
    (inputs,) = iter_images(tmp_path, (2, 2, 1))
    assert [bool(error) for error in inputs.kept["error"]] == [False, True, True]
    assert inputs.rows.any(axis=(1, 2, 3)).tolist() == [True, False, False]
    with pytest.raises(PUError, match="None of the images"):
        read_image_folders([tmp_path / "bad"])


def test_pixel_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 23)
    put(tmp_path / "a.png")
    with pytest.raises(PUError, match=r"a\.png has more than 23 pixels"):
        read_image_folders([tmp_path])


def test_fit_image_matches_the_file(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (9, 7, 4), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    (inputs,) = iter_images([tmp_path / "a.png"], (4, 5, 1))
    np.testing.assert_array_equal(fit_image(pixels, (4, 5, 1)), inputs.rows[0])
    assert fit_image(np.uint8([[[0], [100]]]), (1, 1, 3)).tolist() == [[[50, 50, 50]]]
    with pytest.raises(PUError, match="must be uint8"):
        fit_image(pixels / 255, (4, 5, 1))


@pytest.mark.parametrize(("peak", "warned"), [(4095, True), (60000, False)])
def test_twelve_bits_stored_in_sixteen_get_a_warning(peak, warned, tmp_path, capsys):
    for name, top in (("dark.png", 100), ("light.png", peak)):
        Image.fromarray(np.array([[0, top]], np.uint16)).save(tmp_path / name)
    read_image_folders([tmp_path], warnings=(found := []))
    assert len(found) == warned
    assert (
        "12 bits, multiply the values of all of them by 16" in capsys.readouterr().err
    ) == warned


def test_the_contents_of_a_file(tmp_path):
    Image.new("RGB", (3, 2), (9, 80, 200)).save(tmp_path / "a.png")
    content = (tmp_path / "a.png").read_bytes()
    assert count_pixels(content) == 6
    assert decode_image(content, (1, 1, 3)).tolist() == [[[9, 80, 200]]]
    with pytest.raises(PUError, match=r"^empty, damaged"):
        decode_image(b"text", (1, 1, 3))
