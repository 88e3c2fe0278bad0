# Where the roles work on a task of WebArena. It holds nothing of that benchmark.
FROM python:3.12-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends chromium fonts-dejavu-core imagemagick xdotool xvfb \
 && rm -rf /var/lib/apt/lists/*
RUN apt-get update && apt-get install --yes --no-install-recommends libatomic1 && rm -rf /var/lib/apt/lists/* \
 && pip install --no-cache-dir 'playwright~=1.49'
COPY browser.py /opt/rsi/
ENV PYTHONPATH=/opt/rsi
WORKDIR /app
