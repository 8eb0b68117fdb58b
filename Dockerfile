FROM python:3.14-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends build-essential
COPY . /source
RUN python -m venv /opt/cluspr && /opt/cluspr/bin/pip install --constraint /source/requirements.lock /source

FROM python:3.14-slim
RUN apt-get update && apt-get install -y --no-install-recommends tesseract-ocr && rm -rf /var/lib/apt/lists/*
RUN useradd --system --create-home --home-dir /var/lib/cluspr cluspr
COPY --from=build /opt/cluspr /opt/cluspr
ENV PATH=/opt/cluspr/bin:$PATH CLUSPR_HOME=/var/lib/cluspr
USER cluspr
# The keys, the audit trail, the replica and the model.
VOLUME /var/lib/cluspr
ENTRYPOINT ["cluspr"]
CMD ["serve"]
