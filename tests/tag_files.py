"""Make the files that the scan and the tag reader look at. Neither decodes, so names are enough."""

from pathlib import Path


def touch(*names, under="."):
    """Create files that differ in content."""
    for name in names:
        path = Path(under, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(path))
