"""Pictures of what a GAN learns, as PNG files and in TensorBoard."""

import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
from matplotlib.figure import Figure
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from pu_keras.backends.steps import as_array
from pu_keras.data.pudata import PUData, check_data
from pu_keras.methods import replicas
from pu_keras.methods.adversarial import Adversarial
from pu_keras.methods.discriminator import PUDiscriminator
from pu_keras.report import plots
from pu_keras.utils.errors import PUError, check_count
from pu_keras.utils.files import PathLike, atomic, check_free


class _Picture(keras.callbacks.Callback):
    """Writes into `folder`, which TensorBoard can read as a log directory."""

    _models: tuple[type, ...]
    _prefix: str

    def __init__(self, folder: PathLike, overwrite: bool):
        super().__init__()
        self.folder, self.overwrite = Path(folder), overwrite

    def on_train_begin(self, logs: Any = None) -> None:
        self._writes = replicas.is_chief(self.model._strategy)
        if not isinstance(self.model, self._models):
            raise PUError(f"{type(self).__name__} can't draw a {type(self.model).__name__} model.")
        self._writer: Any = None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._writes and self._writer is None:
            if not self.model.epoch.numpy():  # a run that goes on may replace its own pictures
                for path in self.folder.glob(f"{self._prefix}*.png"):
                    check_free(path, self.overwrite)
            self._writer = EventFileWriter(str(self.folder), filename_suffix=self._prefix)

    def on_train_end(self, logs: Any = None) -> None:
        if self._writer is not None:
            self._writer.close()

    def _show(self, figure: Figure, name: str, epoch: int) -> None:
        png = plots.png(figure)
        with atomic(self.folder / f"{name}.png", overwrite=True) as draft:
            draft.write_bytes(png)
        self._log(epoch, tag=self._prefix, image=Summary.Image(encoded_image_string=png))

    def _log(self, epoch: int, **value: Any) -> None:
        summary = Summary(value=[Summary.Value(**value)])
        self._writer.add_event(Event(wall_time=time.time(), step=epoch, summary=summary))


class GeneratedSamples(_Picture):
    """Draws the generator's samples every few epochs: a grid of images, or a scatter plot.

    Args:
        folder: Gets `samples-0001.png` and so on, and TensorBoard's events.
        data: PU data to draw behind a scatter plot.

    >>> callbacks = [GeneratedSamples("pictures", every=5)]  # for a GAN's `fit`
    """

    _models, _prefix = (Adversarial,), "samples"

    def __init__(
        self,
        folder: PathLike,
        data: PUData | None = None,
        *,
        every: int = 1,
        overwrite: bool = False,
    ):
        super().__init__(folder, overwrite)
        self.every = check_count("every", every)
        self._data = None if data is None else check_data(data)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        done = int(self.model.epoch.numpy())
        if self._writes and done % self.every == 0:
            real = self._data and plots.real_rows(self._data.encoded_by(self.model._encoder))
            self._show(
                plots.samples(self.model.generate(512), real or None), f"samples-{done:04}", done
            )


class DiscriminatorHistogram(_Picture):
    """Draws the histogram of D on unlabeled rows, a line for each epoch (the D-GAN paper's Fig. 7).

    Two bands mean that D tells the hidden positives from the negatives. When they merge, it has
    overfitted.

    Args:
        folder: Gets `discriminator.png`, and TensorBoard's events.
        data: The PU data whose unlabeled rows are shown.

    >>> data = PUData.from_labels([[0.1], [0.9]], [0, 1])
    >>> callbacks = [DiscriminatorHistogram("pictures", data)]  # for a GAN's `fit`
    """

    _models, _prefix = (Adversarial, PUDiscriminator), "discriminator"

    def __init__(self, folder: PathLike, data: PUData, *, overwrite: bool = False):
        super().__init__(folder, overwrite)
        self._data = check_data(data)
        self._histograms: dict[int, np.ndarray] = {}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self._writes:
            return
        done = int(self.model.epoch.numpy())
        unlabeled = plots.real_rows(self._data.encoded_by(self.model._encoder), 2000)[1]
        parts = [self.model(unlabeled[i : i + 250]) for i in range(0, len(unlabeled), 250)]
        output = np.concatenate(as_array(parts)).ravel()
        output = 1 - output if isinstance(self.model, PUDiscriminator) else output
        self._histograms[done] = np.histogram(output, 50, (0, 1))[0] / len(output)
        self._show(plots.histograms(self._histograms), "discriminator", done)
        counts, edges = np.histogram(output, 50, (0, 1))
        histogram = HistogramProto(min=0, max=1, bucket_limit=edges[1:], bucket=counts)
        self._log(done, tag="discriminator_output", histo=histogram)
