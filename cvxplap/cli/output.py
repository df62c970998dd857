"""What the subcommands print and draw."""

import sys
from pathlib import Path

_PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps", ".webp")


def say(topic: str, text: str) -> None:
    """Print a line of the report at once, whatever letters the terminal can show."""
    encoding = sys.stdout.encoding or "utf-8"
    print(f"{topic + ':':<13}{text}".encode(encoding, "backslashreplace").decode(encoding), flush=True)


def check_picture_format(path: Path) -> None:
    """Refuse a name that does not say which kind of picture to save."""
    if path.suffix.lower() not in _PICTURES:
        raise ValueError(f"Cannot save a picture as {path}: end its name in one of {', '.join(_PICTURES)}.")
