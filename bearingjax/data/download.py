"""Fetches a public data set, checks it and unpacks it."""

import logging
import shutil
from pathlib import Path, PurePosixPath

import pooch

from bearingjax.data import public
from bearingjax.errors import InputError

URLS = {
    "paderborn": "https://groups.uni-paderborn.de/kat/BearingDataCenter/",
    "cwru": "https://engineering.case.edu/sites/default/files/",
}
_CREDIT = {
    "paderborn": "Lessmeier, Kimotho, Zimmer and Sextro (2016), Paderborn University; CC BY-NC 4.0",
    "cwru": "Case Western Reserve University Bearing Data Center",
}
_log = logging.getLogger(__name__)


def download(name: str, folder: str | Path | None = None, *, url: str | None = None) -> Path:
    """Downloads "paderborn" or "cwru" into `folder`, skipping what is already there.

    Args:
        url: A mirror that holds the same files.
    """
    if name not in URLS:
        raise InputError(f"There is no data set {name!r}. Choose from: {', '.join(URLS)}.")
    folder = Path(folder or Path("data") / name)
    base = (url or URLS[name]).rstrip("/")
    rows = public.table(name)
    _log.info("Data by %s.", _CREDIT[name])
    for count, row in enumerate(rows, 1):
        file = row.get("file") or f"{row['code']}.rar"
        marker = folder / f".{file}.unpacked"
        if marker.exists() and all((folder / each).exists() for each in _listed(marker)):
            continue
        _log.info("%s (%d of %d)", file, count, len(rows))
        path = _fetch(f"{base}/{file}", row.get("sha256") or row["rar_sha256"], folder / file)
        if path.suffix == ".rar":
            marker.write_text("\n".join(_unpack(path, folder / path.stem)), encoding="utf-8")
            path.unlink()
    return folder


def _listed(marker: Path) -> list[str]:
    return marker.read_text("utf-8").split("\n") if marker.stat().st_size else ["?"]


def _fetch(url: str, sha256: str, path: Path) -> Path:
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 20, timeout=60)
    try:
        return Path(pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader))
    except ValueError as error:
        raise InputError(
            f"{url} does not have its published checksum, so it was discarded. "
            "Run the command again; if that fails too, the file on the server has changed."
        ) from error
    except OSError as error:
        raise InputError(
            f"{url} could not be fetched ({error}). Check the connection and the disk, then "
            "run the command again: finished files are kept."
        ) from error


def _unpack(archive: Path, target: Path) -> list[str]:
    """Writes the archive's files straight into `target`, whatever paths it names for them."""
    try:
        import libarchive
    except (OSError, AttributeError, TypeError) as error:
        raise InputError(
            "Unpacking RAR needs the libarchive library. Install it (apt install libarchive13, "
            "brew install libarchive or conda install libarchive) and run the command again."
        ) from error
    partial = target.with_name(f".{target.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        with libarchive.file_reader(str(archive)) as entries:
            for entry in entries:
                if entry.isfile:
                    name = PurePosixPath(entry.pathname.replace("\\", "/")).name
                    with (partial / name).open("wb") as stream:
                        stream.writelines(entry.get_blocks())
    except libarchive.ArchiveError as error:
        raise InputError(
            f"{archive} could not be unpacked ({error.msg}). "
            f"Update libarchive, or unpack it into {target.parent} with another program."
        ) from error
    target.mkdir(exist_ok=True)
    moved = [path.replace(target / path.name) for path in sorted(partial.iterdir())]
    partial.rmdir()
    return [f"{target.name}/{path.name}" for path in moved]
