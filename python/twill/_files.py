"""Where the native parts are."""

import os
from importlib.util import find_spec
from pathlib import Path

PROGRAM = Path(__file__).with_name("twillc")
LIBRARY = Path(__file__).with_name("libtwill.so")


def _folders(package: str, inside: str) -> list[Path]:
    spec = find_spec(package)
    return [Path(folder, inside) for folder in (spec and spec.submodule_search_locations) or []]


def z3_folders() -> list[Path]:
    return _folders("z3", "lib")


def nvidia_folders() -> list[Path]:
    """Where NVIDIA's packages have NVRTC and nvJitLink: those that PyTorch brings for CUDA 12, or
    else for 13.
    """
    older = [*_folders("nvidia", "cuda_nvrtc/lib"), *_folders("nvidia", "nvjitlink/lib")]
    return [folder for folder in older if folder.is_dir()] or _folders("nvidia", "cu13/lib")


def cache_folder() -> Path | None:
    """None if the cache is turned off, or cannot be made."""
    chosen = os.environ.get("TWILL_CACHE")
    if chosen == "":
        return None
    folder = Path(chosen or Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "twill"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder
