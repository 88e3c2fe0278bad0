# WebArena's evaluators. Their package holds every answer, so no role ever works in this image.
FROM python:3.12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends libatomic1 && rm -rf /var/lib/apt/lists/*
# Less what only WebArena's own agent needs.
RUN pip install --no-cache-dir --no-deps libwebarena==0.0.5 \
 && pip install --no-cache-dir 'playwright~=1.49' beartype==0.12.0 aiolimiter gymnasium nltk openai pillow requests text-generation
# An answer of one character needs this. Without it, grading such a task is an error.
RUN timeout 120 python3 -m nltk.downloader -d /usr/share/nltk_data punkt_tab </dev/null || true
COPY grade.py /
