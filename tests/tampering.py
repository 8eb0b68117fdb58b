"""What a store's operator can do to a collection, and a small collection with every kind of file to do it to."""

import os
from contextlib import closing

from corpus import documents, ranking, stored
from msgspec.structs import replace

from cluspr_es import Document
from cluspr_es.lifecycle.location import Location
from cluspr_es.lifecycle.options import Access
from cluspr_es.pages.reader import FileReader
from cluspr_es.store.base import CENTRAL

THOROUGH = os.environ.get("CLUSPR_TEST_THOROUGH") == "1"
QUERIES = ("violin tide", "compost ledger", "onlyd7", '"the last straw"', "+harbour n:[10 TO 90]", "reg*", "onlye3")


def fill(site, seed=0, count=1200, **options):
    """Two segments, one of them in the sub-indices, with a long document and a deletion."""
    long = Document("long", " ".join(document.text for document in documents(300, seed + 1)) + " the last straw")
    with site.create(**options) as docs:
        docs.add(documents(4, seed))
        docs.cluster(max_topics=3)
        docs.add([*documents(count, seed), long])
        docs.compact()
        docs.add(documents(8, seed, prefix="e"), delete=["d5"])


def contents(docs):
    return {document.id: document for document in docs.export()}


def answers(site, **options):
    with site.open(**options) as docs:
        return contents(docs), [ranking(docs, query) for query in QUERIES]


def head(site):
    """The manifest, opened, with its keys."""
    place = Location(Access(site.name, site.home, site.store))
    with closing(place.store):
        return place.open()


def pages(site, role=None):
    """The addresses of the live pages; or of the first segment's files with that role, less their padding."""
    manifest, _, keys = head(site)
    of_role = [replace(file, slack=0) for kind, file in manifest.segments[0].files() if kind == role] if role else None
    files = manifest.live_files() if of_role is None else of_role
    return list(FileReader(None, keys).addresses(sorted(files, key=lambda file: (file.index, file.size))))


def delete(site, addresses):
    with closing(site.raw()) as store:
        store.delete(addresses)


def set_manifest(store, manifest):
    current = store.manifest()
    store.swap(manifest, current and current[1])


def back_up(site):
    with closing(site.raw()) as store:
        return store.manifest()[0], stored(site)


def restore(site, backup):
    manifest, records = backup
    delete(site, list(stored(site)))
    with closing(site.raw()) as store:
        store.create([CENTRAL, *(index for index, _ in records)])
        store.put([(*address, value) for address, value in records.items()])
        set_manifest(store, manifest)
