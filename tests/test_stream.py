"""JSON Lines that trickle in through a pipe."""

import json
import subprocess
import time

from changing import assert_like_fresh, by_id
from conftest import CLUSPR
from corpus import documents

from cluspr_es.errors import NotFoundError
from cluspr_es.sources import to_record


def wait_for(site, id, process):
    while process.poll() is None:
        try:
            with site.open() as docs:
                return docs.get(id)
        except NotFoundError:
            time.sleep(0.05)
    raise AssertionError("the stream ended")


def test_each_line_is_searchable_while_the_pipe_stays_open(site):
    arriving = documents(30, words=12)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([CLUSPR, "index", "-", "--json"], env=site.environment(), text=True, **pipes) as process:
        for some in (arriving[:1], arriving[1:2], arriving[2:5], arriving[5:]):
            print(*(json.dumps(to_record(one)) for one in some), sep="\n", file=process.stdin, flush=True)
            wait_for(site, some[-1].id, process)
            with site.open(wait=60) as docs:
                assert docs.search(f"only{some[-1].id}").hits[0].id == some[-1].id
                assert all(topic.abstract for topic in docs.topics())
                assert docs.add([]).added == 0, "an idle stream leaves the collection to other writers"
        report = json.loads(process.communicate("not json\n")[0])
    assert (process.returncode, report["added"], len(report["skipped"]), report["reclustered"]) == (3, 30, 1, True)
    with site.open() as docs:
        assert_like_fresh(docs, by_id(arriving))


def test_a_stream_stands_alone(local):
    for more in (["--delete"], ["--source", "s"], [local.folder]):
        assert "stands alone" in local.run("index", "-", *more, code=2).stderr
    assert list(local.folder.iterdir()) == []
