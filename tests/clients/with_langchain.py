from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_elasticsearch import BM25Strategy, DenseVectorStrategy, ElasticsearchStore
from notes import INDEX, NOTES, TOKEN, URL, embed


class Hashed(Embeddings):
    def embed_documents(self, texts):
        return list(map(embed, texts))

    def embed_query(self, text):
        return embed(text)


strategies = {"dense": DenseVectorStrategy(), "bm25": BM25Strategy(), "hybrid": DenseVectorStrategy(hybrid=True)}
for name, strategy in strategies.items():
    store = ElasticsearchStore(f"{INDEX}-{name}", embedding=Hashed(), es_url=URL, es_api_key=TOKEN, strategy=strategy)
    documents = [Document(text, metadata={"source": source}) for text, source in NOTES]
    assert store.add_documents(documents, ids=list("abcd")) == list("abcd")
    [found] = store.similarity_search("rain tomorrow", k=1)
    assert (found.page_content, found.metadata) == (NOTES[1][0], {"source": "news"})
    letters = [{"term": {"metadata.source.keyword": "letter"}}]
    assert [each.page_content for each in store.similarity_search("city bank", k=2, filter=letters)] == [NOTES[3][0]]
    if name == "dense":
        [(_, score)] = store.similarity_search_with_score(NOTES[0][0], k=1)
        assert abs(score - 1) < 1e-5
        assert len(store.max_marginal_relevance_search("bank", k=2, fetch_k=4)) == 2
    assert store.delete(["c"])
    assert store.as_retriever(search_kwargs={"k": 1}).invoke("city bank")[0].page_content == NOTES[3][0]
    store.client.indices.delete(index=f"{INDEX}-{name}")
