"""Cubes, labels and tables of spectra, from files and to files."""

from ._write import write_cube, write_labels

__all__ = ["write_cube", "write_labels"]
