"""Reads tables, images and arrays as people save them, and writes CSV files safely."""

from pu_keras.readers.arrays import read_array
from pu_keras.readers.cells import MISSING, normal_form
from pu_keras.readers.csv_out import csv_writer
from pu_keras.readers.images import fit_image, iter_images, list_images, read_image_folders
from pu_keras.readers.labels import parse_labels
from pu_keras.readers.options import TableOptions
from pu_keras.readers.prediction import iter_table
from pu_keras.readers.sources import TableSource, is_table
from pu_keras.readers.training import TrainingTable, read_features, read_training_table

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
