"""Collections that are made beside another: in its store, and under its key, so that one backup opens them all."""

import os
from dataclasses import replace

from cluspr_es.commit.settings import Settings
from cluspr_es.commit.team import Made
from cluspr_es.crypto.keys import Header, read_header
from cluspr_es.errors import NotFoundError, UsageError
from cluspr_es.lifecycle.creation import new_settings
from cluspr_es.lifecycle.location import Location
from cluspr_es.lifecycle.options import Creation
from cluspr_es.store.base import ConflictError

_TOPICS = 8  # each is a shard, and applications make many indices


def _beside(first: Location, name: str) -> Location:
    access = replace(first.access, name=name, store=first.address, ca_cert=first.watermark.ca_cert)
    access = replace(access, accept_rollback=False, reads=first.watermark.reads(), passphrase=first.keyring.passphrase)
    return Location(access, None, first.conduct)


def make(first: Location, name: str, like: Settings, header: Header) -> tuple[Location, str]:
    """Also its id. A name that means anything already, in the store or on this machine, is refused."""
    location, id = _beside(first, name), os.urandom(16).hex()
    taken = UsageError(f"The name {name!r} is not free: a collection that is not served here has it.")
    if location.store.manifest() or set(location.home.stores(name)) - {location.address}:
        raise taken
    location.require_empty()
    location.keyring.add(first.keyring.load(header.key)[1])
    settings = new_settings(Creation(like.language, like.model or "none", max_topics=_TOPICS))
    try:
        location.manifests.create(settings, location.keyring.unlock(Header(id, header.key)))
    except ConflictError:
        raise taken from None
    return location, id


def find(first: Location, made: Made) -> Location:
    """The first collection vouches for its id, so another machine may have dropped and made it anew."""
    location = _beside(first, made.name)
    found, known = location.store.manifest(), location.watermark.recall()
    if not found or (header := read_header(found[0])).collection != made.id:
        raise NotFoundError(f"There is no collection {location}.")
    if known and known.collection != made.id:
        location.watermark.forget()
    for id in (header.key, made.key):
        if not location.keyring.find(id) and (key := first.keyring.find(id)):
            location.keyring.add(key[1])
    return location
