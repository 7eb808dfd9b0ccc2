"""Public captures by name: downloaded from their authors' repositories, checked and cached."""

import logging
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from relaywall.core.errors import InputError, RelaywallError, suggest
from relaywall.core.progress import track
from relaywall.core.signature import signature
from relaywall.io.description import find_description
from relaywall.io.outputs import write_whole

CATALOGUE = Path(__file__).with_name("catalogue.toml")
_HOST = "https://raw.githubusercontent.com"


class DownloadError(RelaywallError):
    """A file could not be fetched, or is not the one that was published."""


@dataclass(frozen=True)
class PublicCapture:
    """`files` maps each address, from the host on, to its SHA-256."""

    name: str
    credit: str
    licence: str
    files: dict[str, str]
    description: str | None


def catalogue() -> dict[str, PublicCapture]:
    captures = {}
    for group in tomllib.loads(CATALOGUE.read_text("utf-8")).values():
        base = f"{group['repository']}/{group['commit']}"
        for name, entry in group["captures"].items():
            files = {f"{base}/{file['path']}": file["sha256"] for file in entry["files"]}
            captures[name] = PublicCapture(
                name, group["credit"], group["licence"], files, entry.get("description")
            )
    return captures


def find(name: str) -> PublicCapture:
    known = catalogue()
    if (key := name.lower().replace("-", "_")) not in known:
        raise InputError(f"There is no public capture '{name}'. {suggest(key, known)}")
    return known[key]


def fetch(capture: PublicCapture, cache: Path | None = None, mirror: str | None = None) -> Path:
    """The description to give to `load`, once every file is in the cache with its right hash."""
    import pooch

    pooch.get_logger().setLevel(logging.ERROR)
    folder = (
        Path(cache or os.environ.get("RELAYWALL_CACHE") or pooch.os_cache("relaywall"))
        / capture.name
    )
    names = [PurePosixPath(address).name for address in capture.files]
    for name, (address, sha256) in track(
        list(zip(names, capture.files.items(), strict=True)), "Fetching"
    ):
        url = f"{(mirror or _HOST).rstrip('/')}/{address}"
        # pooch would replace a file whose hash differs; outside our own folder it may be a user's.
        if (folder / name).exists() and not (folder / ".relaywall").exists():
            raise DownloadError(
                f"{folder / name} was not fetched by relaywall. Choose another --cache."
            )
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".relaywall").touch()
            pooch.retrieve(url, f"sha256:{sha256}", name, folder)
        except OSError as error:
            raise DownloadError(
                f"Could not fetch {url} into {folder} ({type(error).__name__}: "
                f"{str(error)[:120]}). "
                "Check the connection and the free space, or give a --mirror."
            ) from error
        except ValueError as error:
            problem = (
                "is not the published file: its SHA-256 differs"
                if "SHA256" in str(error)
                else "is no web address"
            )
            raise DownloadError(
                f"{url} {problem}. Nothing was kept; try again or use another --mirror."
            ) from error
    keys = find_description(capture.description).read_text("utf-8") if capture.description else ""
    keys = re.sub(r"(?m)^file = .*\n", "", keys)
    main = f'file = "{names[0]}"\n' if len(names) == 1 else ""
    text = f"# {signature('description')}\n# By {capture.credit}.\n# Licence: {capture.licence}\n"
    write_whole(
        folder,
        {"capture.toml": lambda to: to.write_text(text + main + keys, "utf-8")},
        "description",
    )
    return folder / "capture.toml"
