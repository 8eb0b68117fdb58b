"""Whatever happens to a collection, it ranks as a fresh index of its live documents does."""

from changing import THOROUGH, assert_like_fresh, by_id, orphans, seeded, small_segments
from corpus import documents
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from cluspr_es import Document
from cluspr_es.commit import lease
from cluspr_es.segment import records
from cluspr_es.writing import merging

IDS = st.integers(0, 59).map("d{}".format)


@st.composite
def any_document(draw):
    [made] = documents(1, seed=draw(st.integers(0, 30)), words=draw(st.sampled_from([8, 30, 200])))
    text, title = draw(st.sampled_from([made.text] * 5 + ["", "the"])), draw(st.sampled_from(["", "The report"]))
    return Document(draw(IDS), text, title, {"n": draw(st.integers(0, 12))})


class Changes(RuleBasedStateMachine):
    def __init__(self, site):
        super().__init__()
        self.site = site
        self.docs, self.live = seeded(site, 12)

    def teardown(self):
        self.docs.drop()
        self.docs.close()

    @rule(new=st.lists(any_document(), min_size=1, max_size=25), gone=st.lists(IDS, max_size=3))
    def add(self, new, gone):
        kept = {id: document for id, document in self.live.items() if id not in gone}
        report = self.docs.add(new, delete=gone)
        assert (report.added, report.removed) == (len(by_id(new).keys() - kept.keys()), len(self.live) - len(kept))
        assert report.added + report.updated + report.unchanged == len(new)
        self.live = kept | by_id(new)

    @rule(count=st.integers(1, 60), seed=st.integers(0, 2))
    def add_many(self, count, seed):
        new = documents(count, seed)
        assert self.docs.add(new).unchanged == sum(self.live.get(one.id) == one for one in new)
        self.live |= by_id(new)

    @rule(ids=st.lists(IDS, max_size=30), purge=st.booleans())
    def delete(self, ids, purge):
        assert self.docs.delete(ids, purge=purge).removed == len(self.live.keys() & ids)
        self.live = {id: document for id, document in self.live.items() if id not in ids}

    @precondition(lambda self: self.live)
    @rule(word=st.sampled_from(["soil", "harbour", "the", "n:[0 TO *]"]))
    def delete_matches(self, word):
        matches = {hit.id for hit in self.docs.search(word, all=True).hits}
        assert self.docs.delete(query=word).removed == len(matches)
        self.live = {id: document for id, document in self.live.items() if id not in matches}

    @rule()
    def compact(self):
        self.docs.compact()
        assert self.docs.status().deleted == 0

    @precondition(lambda self: self.live)
    @rule(method=st.sampled_from(["refined", "s-cluspr"]), cap=st.integers(1, 4))
    def cluster(self, method, cap):
        assert 1 <= len(self.docs.cluster(method, cap)) <= cap

    @rule()
    def reopen(self):
        self.docs.close()
        self.docs = self.site.open()

    @invariant()
    def is_like_fresh(self):
        assert_like_fresh(self.docs, self.live)
        assert orphans(self.docs) == 0


def test_any_history_ranks_as_a_fresh_index(site, monkeypatch):
    small_segments(monkeypatch, weight=4000, batch=10)
    monkeypatch.setattr(merging, "_TINY", 500)
    monkeypatch.setattr(records, "PART", 300)
    monkeypatch.setattr(lease, "GRACE", 0)
    examples = 12 if THOROUGH else 2 if site.on_server else 5
    chosen = settings(
        max_examples=examples,
        stateful_step_count=25 if THOROUGH else 15,
        derandomize=not THOROUGH,
        database=None,
        deadline=None,
        phases=["generate"],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Changes(site), settings=chosen)
