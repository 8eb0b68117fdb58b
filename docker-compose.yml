# One Elasticsearch on this machine's loopback. Copy .env.example to .env and set the password first.
name: cluspr

services:
  elasticsearch:
    image: docker.elastic.co/elasticsearch/elasticsearch:9.5.2
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      xpack.security.http.ssl.enabled: "false" # the port is on loopback only
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?set it in .env}
      ES_JAVA_OPTS: -Xms${ELASTIC_HEAP:-1g} -Xmx${ELASTIC_HEAP:-1g}
    ports:
      - 127.0.0.1:${ELASTIC_PORT:-9200}:9200
    volumes:
      - data:/usr/share/elasticsearch/data
    healthcheck:
      test:
        - CMD-SHELL
        - curl -fsS -u "elastic:$$ELASTIC_PASSWORD" "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=4s"
      interval: 5s
      timeout: 5s
      retries: 60
    restart: unless-stopped

volumes:
  data:
