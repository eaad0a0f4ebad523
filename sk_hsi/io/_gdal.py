"""What GDAL reads for us: GeoTIFF files, and the coordinates in other headers."""

import json
import threading
import uuid
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..core._blocks import Array, float_dtype
from ._lazy import ChunkedArray
from ._raster import Raster, check_shape, decoding, numbers

Coordinates = tuple[str | None, tuple[float, ...] | None]

# The warning filters are shared by all threads.
_filters = threading.Lock()


def open_gdal(path: Path | str, driver: str, mode: str = "r", **profile: Any) -> Any:
    """Open with this driver alone: a file in another format could point GDAL anywhere."""
    import rasterio

    with _filters, warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        return rasterio.open(path, mode, driver=driver, **profile)


def _coordinates(source: Any) -> Coordinates:
    transform = None if source.transform.is_identity else tuple(source.transform)[:6]
    return source.crs.to_wkt() if source.crs else None, transform


def header_coordinates(driver: str, texts: dict[str, bytes]) -> Coordinates:
    """Return the CRS and transform that GDAL finds in these sidecar files, given by suffix."""
    from rasterio.io import MemoryFile

    folder = str(uuid.uuid4())
    with ExitStack() as stack, decoding("a header with valid map coordinates"):
        for suffix, content in {**texts, ".bil": bytes(2)}.items():
            file = stack.enter_context(MemoryFile(content, folder, f"image{suffix}"))
        with open_gdal(file.name, driver) as source:
            return _coordinates(source)


class TiffArray(ChunkedArray):
    """The bands of a GeoTIFF. If it has a mask, they are floats with NaN outside it."""

    def __init__(self, path: Path, source: Any) -> None:
        from rasterio.enums import Interleaving, MaskFlags

        # An alpha band does not count: GDAL calls the last of any four 8-bit bands alpha.
        self._masked = source.mask_flag_enums[0] == [MaskFlags.per_dataset]
        dtype = float_dtype(source.dtypes[0]) if self._masked else source.dtypes[0]
        self._by_pixel = source.interleaving == Interleaving.pixel
        super().__init__(path, (*source.shape, source.count), dtype, source.block_shapes[0][0])

    def _decode(self, start: int, stop: int) -> Array:
        import rasterio

        lines, (_, cols, bands) = stop - start, self.shape
        window = (start, stop), (0, cols)
        # In the file's own order, uncompressed values can bypass GDAL's cache of blocks.
        if self._by_pixel:
            values = np.empty((lines, cols, bands), self.dtype).transpose(2, 0, 1)
        else:
            values = np.empty((bands, lines, cols), self.dtype)
        with (
            decoding(f"a whole GeoTIFF ({self.path})"),
            rasterio.Env(GTIFF_DIRECT_IO=True),
            open_gdal(self.path, "GTiff") as source,
        ):
            source.read(out=values, window=window)
            if self._masked:
                values[:, source.read_masks(1, window=window) == 0] = np.nan
        return values.transpose(1, 2, 0)


def _check_tiff(path: Path, source: Any) -> None:
    check_shape((*source.shape, source.count))
    if "complex" in source.dtypes[0]:
        raise ValueError("It holds complex numbers.")
    if len(source.subdatasets) > 1:
        raise ValueError(
            f"It has {len(source.subdatasets)} pages, which could be bands, lines or separate "
            "images. Save it as one page of many bands, or stack the pages and pass them to Cube."
        )
    row, col = (np.array(source.shape) - 1) // source.block_shapes[0]
    end = sum(
        int(source.get_tag_item(f"BLOCK_{item}_{col}_{row}", "TIFF", source.count) or 0)
        for item in ("OFFSET", "SIZE")
    )
    if end > (size := path.stat().st_size):
        raise ValueError(f"It is cut short: it has {size} bytes, but its data end at {end}.")


def _lower_keys(tags: dict[str, str]) -> dict[str, str]:
    return {key.lower(): value for key, value in tags.items()}


def _describe_bands(source: Any, raster: Raster) -> None:
    """Take band lists from the bands' tags, else the file's, else GDAL's IMAGERY domain."""
    bands = [_lower_keys(source.tags(band)) for band in source.indexes]
    whole = _lower_keys(source.tags(ns="ENVI") | source.tags())

    def listed(key: str, tags: list[dict[str, str]]) -> Array | None:
        values = numbers(" ".join(band.get(key, "") for band in tags), key)
        return numbers(whole.get(key), key) if values is None else values

    raster.wavelengths, raster.widths = listed("wavelength", bands), listed("fwhm", bands)
    raster.unit = (whole | bands[0]).get("wavelength_units")
    raster.good_bands = listed("bbl", bands)
    if any("bbl" in band for band in bands):
        # Some programs tag only the bad bands.
        raster.good_bands = listed("bbl", [{"bbl": "1"} | band for band in bands])
    first = _lower_keys(source.tags(1, "IMAGERY"))
    if raster.wavelengths is None and "central_wavelength_um" in first:
        imagery = [_lower_keys(source.tags(band, "IMAGERY")) for band in source.indexes]
        raster.wavelengths, raster.unit = listed("central_wavelength_um", imagery), "um"
        raster.widths = listed("fwhm_um", imagery)


def _class_names(source: Any) -> dict[int, str]:
    """Take names from our own tag, or from the categories that GDAL keeps in a sidecar."""
    from defusedxml import ElementTree

    if tag := source.tags(1).get("CLASS_NAMES"):
        with decoding('a GeoTIFF whose CLASS_NAMES tag is JSON like {"1": "name"}'):
            return {int(label): str(name) for label, name in json.loads(tag).items()}
    for file in source.files:
        if file.lower().endswith(".aux.xml"):
            with decoding(f"a GeoTIFF with valid XML in {file}"):
                names = ElementTree.parse(file).findall("PAMRasterBand/CategoryNames/Category")
            return {label: name.text for label, name in enumerate(names) if name.text}
    return {}


def open_tiff(path: Path) -> Raster:
    """Open a GeoTIFF, or any other TIFF of one page."""
    from rasterio.enums import ColorInterp

    with decoding("a TIFF file"):
        source = open_gdal(path, "GTiff")
    with source:
        _check_tiff(path, source)
        raster = Raster(
            TiffArray(path, source),
            [Path(file) for file in source.files],
            band_names=source.descriptions,
            nodata=source.nodata,
            gain=np.array(source.scales),
            offset=np.array(source.offsets),
        )
        raster.crs, raster.transform = _coordinates(source)
        _describe_bands(source, raster)
        if source.count == 1:
            raster.class_names = _class_names(source)
            raster.label_table = numbers(source.tags(1).get("LABEL_TABLE"), "LABEL_TABLE")
            if source.colorinterp[0] == ColorInterp.palette:
                raster.colours = {label: rgba[:3] for label, rgba in source.colormap(1).items()}
    return raster
