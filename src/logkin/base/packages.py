"""The data files of other packages."""

from importlib.util import find_spec
from pathlib import Path


def package_file(package: str, name: str) -> Path:
    """A file in a package's folder. The package is not imported, which can be slow or depend on the locale."""
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent / name
