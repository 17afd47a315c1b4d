"""What turns have decided, beside the snapshot, and is still to be written."""

from msgspec import Struct

from qoqivm.persist.records import Watch


class Effects(Struct, gc=False):
    """These commit with a snapshot or not at all."""

    finished: list[int] = []  # steps whose rows are no longer needed
    taken: dict[str, int] = {}  # by inbox, the last message taken
    replies: list[tuple[str, str, bytes]] = []
    births: dict[str, tuple[str, bytes, bool]] = {}  # flow, fields, is it a child
    cancel_children: str | None = None
    watches: dict[int, Watch] = {}
    unwatch: list[int] = []

    @property
    def awaited(self) -> bool:
        """Whether somebody outside is waiting to see them."""
        return bool(self.taken or self.replies or self.births or self.watches)

    def drop_watch(self, number: int) -> None:
        self.watches.pop(number, None)
        self.unwatch.append(number)
