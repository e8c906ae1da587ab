# Untested: this file has never been built. Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.14-slim-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-client && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /source/
RUN pip install --no-cache-dir --only-binary :all: --no-deps -r /source/requirements.txt
COPY . /source
RUN pip install --no-cache-dir --no-deps /source && useradd --create-home metricis && install -d -o metricis /data
USER metricis
ENV METRICIS_DATA_DIR=/data
ENTRYPOINT ["metricis"]
