"""Recognise the bins, snapshots and thumbnail stores of drives, NAS boxes and photo managers."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

# All patterns are in lower case. A name that a person might give to an album is not listed.
NAMES = (
    # Windows, macOS and Linux
    *("$recycle.bin", "recycler", "system volume information", "found.[0-9][0-9][0-9]"),
    *("__macosx", "network trash folder", "temporary items", "backups.backupdb", "lost+found"),
    # Synology, QNAP, Buffalo, NetApp, Samba and others
    *("@eadir", "#recycle", "#snapshot", "@sharebin", "@sharesnap", "@tmp", "@synoresource"),
    *("@recycle", "@recycle.bin", "@recently-snapshot", "@__thumb", "@transcode", "@thumbnail"),
    *("network recycle bin*", "trashbox", "~snapshot", "@snapshot", "@snapshots", "@gmt-*"),
    # Lightroom, Capture One, iTunes, Nextcloud and the memory cards of Sony cameras
    *("*.lrdata", "*.lrcat-data", "ipod photo cache", "thmbnl"),
    *("appdata_oc*", "files_trashbin", "files_versions"),
)
# These names are common, so they count only inside a certain parent folder.
NAMES_WITH_PARENT = (
    *("captureone/cache", "cache/thumbnails"),  # Capture One and PhotoPrism
    *(f"google *otos/{name}" for name in ("trash", "bin", "papierkorb", "corbeille", "papelera")),
)
# The libraries of Photos, iPhoto, Aperture and Capture One. Only the originals are read.
LIBRARIES = (
    *("*.photoslibrary", "*.photolibrary", "*.migratedphotolibrary", "iphoto library"),
    *("*.aplibrary", "*.migratedaplibrary", "*.cocatalog"),
)
ORIGINALS = ("originals", "masters")
IMMICH_STORES = ("thumbs", "encoded-video", "profile")


def is_system_folder(folder: Path) -> bool:
    """Return whether a program, and not a person, filled this folder. The path is absolute."""
    name, parent = folder.name.lower(), folder.parent.name.lower()
    if _matches(parent, LIBRARIES):
        return name not in ORIGINALS
    return (
        _matches(name, NAMES)
        or _matches(f"{parent}/{name}", NAMES_WITH_PARENT)
        or (name in IMMICH_STORES and os.path.lexists(folder / ".immich"))
        or os.path.lexists(folder / "CACHEDIR.TAG")  # This is the standard mark of a cache.
    )


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
