#!/bin/bash
if [ "$(cat /app/printed.jsonl)" = '{"order":"K-4172","copies":3,"fragile":true}' ]; then echo 1; else echo 0; fi \
  >/logs/verifier/reward.txt
