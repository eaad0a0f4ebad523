"""Cubes, labels and tables of spectra, from files and to files."""

from ._labels import LabelImage, read_labels
from ._read import read_cube
from ._write import write_cube, write_labels

__all__ = ["LabelImage", "read_cube", "read_labels", "write_cube", "write_labels"]
