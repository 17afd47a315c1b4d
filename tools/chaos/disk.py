"""A file system of the store's own, which can be made full without filling any real disk."""

import os
import shutil
import subprocess
from pathlib import Path

_ROOMY = "size=4g"  # a limit, not a reservation


class Disk:
    """A tmpfs over an empty folder. Without the right to mount one, `mounted` stays false."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        owner = folder.stat()
        options = f"{_ROOMY},mode=0700,uid={owner.st_uid},gid={owner.st_gid}"
        self.mounted = os.geteuid() == 0 and self._mount("-t", "tmpfs", "-o", options, "tmpfs")

    def _mount(self, *arguments: str) -> bool:
        command = ["mount", *arguments, self._folder]
        return subprocess.run(command, capture_output=True).returncode == 0

    def fill(self) -> None:
        """Shrink it to what is in use. That is refused if more has been written meanwhile."""
        for _ in range(1000):
            if self._mount("-o", f"remount,size={shutil.disk_usage(self._folder).used}"):
                return
        raise RuntimeError(f"cannot shrink {self._folder}")

    def free(self) -> None:
        if not self._mount("-o", f"remount,{_ROOMY}"):
            raise RuntimeError(f"cannot grow {self._folder}")

    def remove(self) -> None:
        if self.mounted:
            subprocess.run(["umount", "--lazy", self._folder], check=True)
