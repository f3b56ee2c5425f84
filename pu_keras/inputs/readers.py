"""Reads tables, images and arrays as people save them, and writes CSV files safely."""

from pu_keras.csv_out import csv_writer
from pu_keras.inputs.array.files import read_array
from pu_keras.inputs.image.files import fit_image, iter_images, list_images, read_image_folders
from pu_keras.inputs.table.cells import MISSING, normal_form
from pu_keras.inputs.table.labels import parse_labels
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.prediction import iter_table
from pu_keras.inputs.table.sources import TableSource, is_table
from pu_keras.inputs.table.training import TrainingTable, read_features, read_training_table

__all__ = [
    "MISSING",
    "TableOptions",
    "TableSource",
    "TrainingTable",
    "csv_writer",
    "fit_image",
    "is_table",
    "iter_images",
    "iter_table",
    "list_images",
    "normal_form",
    "parse_labels",
    "read_array",
    "read_features",
    "read_image_folders",
    "read_training_table",
]
