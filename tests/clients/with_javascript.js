const { deepStrictEqual } = require("node:assert");
const { Client } = require("@elastic/elasticsearch");
const Searchkit = require("searchkit").default;

const { SERVICE_URL: node, SERVICE_TOKEN: apiKey, SERVICE_INDEX: index } = process.env;
const films = [
  { title: "The harbour", plot: "A lighthouse keeper waits", genre: "drama", year: 1990 },
  { title: "Lighthouse nights", plot: "Two friends sail", genre: "comedy", year: 2004 },
  { title: "Dry land", plot: "A farmer waits", genre: "drama", year: 2011 },
];

async function main() {
  const client = new Client({ node, auth: { apiKey } });
  const onDocument = () => ({ index: { _index: index } });
  deepStrictEqual((await client.helpers.bulk({ datasource: films, onDocument, refreshOnCompletion: true })).successful, 3);
  const [found] = await client.helpers.search({ index, query: { match: { plot: "farmer" } } });
  deepStrictEqual(found.title, "Dry land");
  const years = [];
  for await (const film of client.helpers.scrollDocuments({ index, size: 2, sort: "year" })) years.push(film.year);
  deepStrictEqual(years, [1990, 2004, 2011]);

  const kit = new Searchkit({
    connection: { host: node, apiKey },
    search_settings: {
      search_attributes: [{ field: "title", weight: 3 }, "plot"],
      result_attributes: ["title"],
      highlight_attributes: ["title"],
      facet_attributes: [
        { attribute: "genre", field: "genre.keyword", type: "string" },
        { attribute: "year", field: "year", type: "numeric" },
      ],
    },
  });
  const ask = async (params) => (await kit.handleInstantSearchRequests([{ indexName: index, params }])).results[0];
  const typed = await ask({ query: "lighth", facets: ["genre", "year"] });
  deepStrictEqual(typed.hits.map((hit) => hit.title), ["Lighthouse nights", "The harbour"]);
  deepStrictEqual(typed.facets.genre, { comedy: 1, drama: 1 });
  const narrowed = await ask({ query: "", facetFilters: [["genre:drama"]], numericFilters: ["year>=2000"] });
  deepStrictEqual(narrowed.hits.map((hit) => hit.title), ["Dry land"]);
  await client.indices.delete({ index });
}

main();
