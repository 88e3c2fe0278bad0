#!/usr/bin/env python3
"""caller.py CALLS BASE_URL: holds one streamed conversation, and prints the median time of a call in milliseconds.

Its requests have the sizes of a real agent's: 50 kB at first, and 1 kB more with each call.
"""

import http.client
import json
import os
import statistics
import sys
import time
from urllib.parse import urlsplit

url = urlsplit(sys.argv[2])
connection = http.client.HTTPConnection(url.netloc)
headers = {"authorization": f"Bearer {os.environ.get('OPENAI_API_KEY')}"}
messages = [{"role": "system", "content": "Work with care. " * 3125}]
times = []
for call in range(int(sys.argv[1])):
    messages.append({"role": "user", "content": f"Result {call}. " + "Some more output. " * 55})
    body = json.dumps({"messages": messages, "stream": True}).encode()
    start = time.perf_counter()
    connection.request("POST", f"{url.path}/chat/completions", body, headers)
    if b"[DONE]" not in connection.getresponse().read():
        sys.exit("A reply did not end well.")
    times.append(time.perf_counter() - start)
    messages.append({"role": "assistant", "content": "Next."})
print(statistics.median(times) * 1000)
