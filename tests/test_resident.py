"""What a busy process keeps on the edge."""

import time

from corpus import SUBJECTS, documents, ranking

from cluspr_es import Document


def test_a_busy_reader_stops_fetching_pages_and_still_sees_every_commit(site):
    words = [word for subject in SUBJECTS.values() for word in subject]
    with site.create(max_topics=4) as writer, site.open() as busy, site.open(cache_mb=0) as plain:
        writer.add(documents(6000, words=80))
        assert busy.search("onlyd1", mode="lexical").pages_read > 0
        read = []
        for number in range(10, 6000, 40):
            read.append(busy.search(f"onlyd{number}", mode="lexical").pages_read)
            time.sleep(0.01)  # the loader works in the background
        assert sum(read[-20:]) == 0
        writer.add([Document("d10", "violin " * 9)], delete=["d11"])
        for query in (*words[::5], "violin", "onlyd10 onlyd11 onlyd12"):
            assert ranking(busy, query) == ranking(plain, query) != []
