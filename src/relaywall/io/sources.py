"""The files that one capture is read from."""

from pathlib import Path

from relaywall.core.errors import InputError
from relaywall.io.containers import Container, open_container


class UndescribedError(InputError):
    """A file holds arrays, but not what it takes to make a capture of them."""

    def __init__(self, message: str, container: Container) -> None:
        super().__init__(message)
        self.container = container


class Sources:
    """Opens each file once, and remembers them all. Relative names start from `folder`."""

    def __init__(self, folder: Path, default: Path | None) -> None:
        self.folder, self.default = folder, default
        self.opened: dict[Path, Container] = {}

    def open(self, path: Path) -> Container:
        if path not in self.opened:
            self.opened[path] = open_container(path)
        return self.opened[path]

    def main(self) -> Container:
        if self.default is None:
            raise InputError(
                'The description names no data file. Add a line like file = "scan.mat".'
            )
        return self.open(self.default)

    def resolve(self, reference: str | None) -> tuple[Container, str]:
        """The file and the array that `NAME`, `FILE:NAME` or `FILE` stands for.

        A file without a name, or no reference at all, means its one large array.
        """
        if reference is not None and (self.folder / reference).is_file():
            file, name = reference, ""
        else:
            file, _, name = (reference or "").rpartition(":")
        container = self.open(self.folder / file) if file else self.main()
        return container, name.strip("/").replace("/", ".") or only_array(container)


def only_array(container: Container) -> str:
    """The name of the array that dwarfs all others in a file."""
    largest = max((entry.size for entry in container.entries.values()), default=0)
    if not largest:
        raise InputError(f"{container.path} holds no numeric array. Save the histograms as one.")
    large = [name for name, entry in container.entries.items() if 4 * entry.size > largest]
    if len(large) > 1:
        raise UndescribedError(
            f"{container.path} holds several arrays: {'; '.join(container.listing()[:8])}. "
            "Name the histograms with --histograms NAME, and any other array as FILE:NAME.",
            container,
        )
    return large[0]
