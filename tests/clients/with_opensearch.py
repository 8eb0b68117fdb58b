from notes import INDEX, NOTES, TOKEN, URL
from opensearchpy import OpenSearch, Search, helpers

client = OpenSearch(URL, http_auth=("anyone", TOKEN), http_compress=True)
assert client.indices.create(index=INDEX, body={"settings": {"index": {"number_of_shards": 4}}})["acknowledged"]
film = {"title": "Moneyball", "director": "Bennett Miller", "year": "2011"}
assert client.index(index=INDEX, body=film, id="1", refresh=True)["result"] == "created"
query = {"size": 5, "query": {"multi_match": {"query": "miller", "fields": ["title^2", "director"]}}}
assert [hit["_source"] for hit in client.search(body=query, index=INDEX)["hits"]["hits"]] == [film]
assert client.delete(index=INDEX, id="1")["result"] == "deleted"
assert helpers.bulk(client, ({"_index": INDEX, "note": text, "source": source} for text, source in NOTES))[0] == 4
assert len({hit["_id"] for hit in helpers.scan(client, index=INDEX, size=3)}) == 4
search = Search(using=client, index=INDEX).filter("term", source="news").query("match", note="bank")
assert [hit.note for hit in search.execute()] == [NOTES[2][0]]
assert client.indices.delete(index=INDEX)["acknowledged"]
