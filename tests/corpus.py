"""Seeded documents on a few subjects, and a look at everything that a store holds."""

import random

from cluspr_es import Document

SUBJECTS = {
    "garden": "soil compost seedling tomato prune hedge greenhouse weed harvest orchard blossom mulch spade lawn".split(),  # noqa: E501
    "sailing": "harbour anchor mast keel tide regatta rudder spinnaker crew buoy mooring gale hull compass".split(),
    "finance": "invoice ledger audit budget payroll dividend creditor loan interest equity refund tariff lease".split(),
    "music": "violin chord melody tempo choir sonata rehearsal conductor piano octave rhythm concert flute".split(),
}
COMMON = "the of and a to in for with report week people local plan change running runs group".split()


def documents(count, seed=0, subjects=tuple(SUBJECTS), prefix="d", words=30):
    """Each has one word of its own, `only<prefix><number>`."""
    rng = random.Random(seed)
    made = []
    for number in range(count):
        subject = subjects[number % len(subjects)]
        chosen = [rng.choice(SUBJECTS[subject] if rng.random() < 0.6 else COMMON) for _ in range(rng.randint(5, words))]
        made.append(Document(f"{prefix}{number}", " ".join([*chosen, f"only{prefix}{number}"]), fields={"n": number}))
    return made


def stored(site):
    """Every record but the manifest, by index and id."""
    store = site.raw()
    addresses = [(index, id) for index in store.indices() for id in store.ids(index)]
    found = dict(zip(addresses, store.get(addresses) if addresses else [], strict=True))
    store.close()
    return found


def ranking(docs, query, limit=10):
    return [(hit.id, hit.score) for hit in docs.search(query, limit, "lexical").hits]
