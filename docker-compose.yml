# One Elasticsearch and the service, on this machine's loopback. Copy .env.example to .env and set the password first.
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

  cluspr:
    build: .
    # On the host's network both it and the store are on loopback, the only place where plain HTTP is allowed.
    network_mode: host
    command: [serve, --port, "${CLUSPR_PORT:-9280}"]
    environment:
      CLUSPR_STORE: http://127.0.0.1:${ELASTIC_PORT:-9200}
      CLUSPR_USERNAME: elastic
      CLUSPR_PASSWORD: ${ELASTIC_PASSWORD:?set it in .env}
      CLUSPR_SERVE_TOKEN: ${CLUSPR_SERVE_TOKEN:-}
    volumes:
      - edge:/var/lib/cluspr
    depends_on:
      elasticsearch:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:${CLUSPR_PORT:-9280}/health')"]
      interval: 10s
      timeout: 5s
      start_period: 5m
    profiles: [service]
    restart: unless-stopped

volumes:
  data:
  edge:
