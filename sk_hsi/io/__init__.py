"""Cubes, labels and tables of spectra, from files and to files."""

from ._label_image import LabelImage
from ._labels import read_labels
from ._read import read_cube
from ._spectra import read_spectra
from ._write import write_cube
from ._write_labels import write_labels

__all__ = ["LabelImage", "read_cube", "read_labels", "read_spectra", "write_cube", "write_labels"]
