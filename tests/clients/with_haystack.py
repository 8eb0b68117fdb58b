from haystack import Document
from haystack.document_stores.types import DuplicatePolicy
from haystack.utils import Secret
from haystack_integrations.components.retrievers.elasticsearch import (
    ElasticsearchBM25Retriever,
    ElasticsearchEmbeddingRetriever,
)
from haystack_integrations.document_stores.elasticsearch import ElasticsearchDocumentStore
from notes import INDEX, NOTES, TOKEN, URL, embed

store = ElasticsearchDocumentStore(hosts=URL, index=INDEX, api_key=Secret.from_token(TOKEN))
documents = [
    Document(content=text, meta={"source": source, "page": page}, embedding=embed(text))
    for page, (text, source) in enumerate(NOTES)
]
assert store.write_documents(documents) == store.count_documents() == 4
assert store.write_documents(documents, DuplicatePolicy.SKIP) == 0
assert ElasticsearchBM25Retriever(document_store=store).run("cloudi weather")["documents"][0].content == NOTES[1][0]
news = {"field": "meta.source", "operator": "==", "value": "news"}
by_vector = ElasticsearchEmbeddingRetriever(document_store=store, top_k=1)
assert [each.content for each in by_vector.run(embed(NOTES[3][0]), filters=news)["documents"]] == [NOTES[2][0]]
late = {"operator": "AND", "conditions": [news, {"field": "meta.page", "operator": ">", "value": 1}]}
[found] = store.filter_documents(late)
assert (found.id, found.meta, found.embedding) == (documents[2].id, documents[2].meta, documents[2].embedding)
assert store.update_by_filter(news, {"read": True}) == 2
assert store.count_documents_by_filter({"field": "meta.read", "operator": "==", "value": True}) == 2
assert store.count_unique_metadata_by_filter(news, ["page"]) == {"page": 2}
assert store.get_metadata_field_min_max("page") == {"min": 0, "max": 3}
assert store.get_metadata_field_unique_values("source")[0] == ["diary", "letter", "news"]
assert store.get_metadata_fields_info()["source"]["type"] == "keyword"
assert store.delete_by_filter(late) == 1
store.delete_documents([documents[0].id])
assert store.count_documents() == 2
store.delete_all_documents(recreate_index=True)
assert store.write_documents(documents[:1]) == store.count_documents() == 1
store.client.indices.delete(index=INDEX)
