"""Mail belongs to conversations, however little each program says of a message's ancestors."""

import random

from samples import mail, mbox, write


def conversations(rng, count):
    """Each message's subject is its conversation's number, and then its own."""
    chains = []
    for number in range(count):
        chain = [*(rng.choice(chains) if chains and rng.random() < 0.75 else []), number]
        chains.append(chain)
        message = mail(f"talk{chain[0]} note{number}", f"lease word{number}")
        message["Message-ID"], earlier = f"<{number}@example.com>", [f"<{each}@example.com>" for each in chain[:-1]]
        if earlier:
            header, named = rng.choice(
                [("References", earlier), ("References", earlier[-2:]), ("In-Reply-To", earlier[-1:])]
            )
            message[header] = " ".join(named)
        yield message


def test_a_thread_is_found_whole_and_folds_into_one_hit(site):
    messages = list(conversations(rng := random.Random(5), 120))
    rng.shuffle(messages)
    with site.create(max_topics=2) as docs:
        for turn in range(2):
            docs.index(write(site.folder / "in", {f"{turn}.mbox": mbox(*messages[turn::2])}))
        talks = {}
        for document in docs.export():
            talks.setdefault(document.title.split()[0], set()).add(document.id)
        for document in docs.export():
            found = docs.search(f"thread:{document.fields['thread']}", all=True).hits
            assert {hit.id for hit in found} == talks[document.title.split()[0]]
        folded = docs.search("lease", 200, "lexical", collapse=True).hits
        assert {hit.title.split()[0]: {hit.id, *hit.duplicates} for hit in folded} == talks and len(folded) == len(
            talks
        )
        assert (docs.count("subject:note7"), docs.count("subject:word7"), docs.count("label:1")) == (1, 0, 60)
