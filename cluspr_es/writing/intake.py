"""Which originals of a source's files are kept, and when. It follows the files' batches in order."""

from collections.abc import Sequence

from cluspr_es.documents import Skipped
from cluspr_es.segment.origins import Origin
from cluspr_es.sources import MadeOf, SourceFile
from cluspr_es.sources.folders import has_changed
from cluspr_es.writing.keeper import Keeper, digest_of

_CHANGED = "it changed while it was read, so its original may be missing or of another moment; index it again"


class Intake:
    """A shared original waits until its last document has come, since any of them may turn out to be purged."""

    def __init__(self, keeper: Keeper, source: str, file: SourceFile) -> None:
        self.file = file
        self._keeper = keeper
        self._source = source
        self._waiting: tuple[MadeOf, Origin] | None = None
        self._barred: set[str] = set()  # names of originals
        self._is_sound = True

    def origins(self, made_of: Sequence[MadeOf], erased: Sequence[MadeOf]) -> list[Origin]:
        if erased:
            self._barred.update([self.file.name], (each.name for each in erased))
        return [
            self._waiting[1] if self._waiting and self._waiting[0] == each else self._link(each) for each in made_of
        ]

    def _link(self, made_of: MadeOf) -> Origin:
        self._keep_waiting()
        try:
            digest = digest_of(made_of.data)
        except OSError:
            self._is_sound = False
            return Origin(self._source, self.file.name)
        origin = Origin(
            self._source, self.file.name, False, digest, made_of.name[len(self.file.name) :], made_of.shared
        )
        if made_of.shared:
            self._waiting = made_of, origin
        else:
            self._is_sound &= self._keeper.keep(made_of.data, digest)
        return origin

    def _keep_waiting(self) -> None:
        if self._waiting and self._waiting[0].name not in self._barred:
            self._is_sound &= self._keeper.keep(self._waiting[0].data, self._waiting[1].original)
        self._waiting = None

    def finish(self) -> list[Skipped]:
        self._keep_waiting()
        return [] if self._is_sound and not has_changed(self.file) else [Skipped(self.file.name, _CHANGED)]
