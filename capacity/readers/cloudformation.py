from capacity.core.documents import Document
from capacity.core.snapshot import Snapshot


def recognises(document: Document) -> bool:
    return False


def read(documents: list[Document], snapshot: Snapshot) -> None:
    pass
