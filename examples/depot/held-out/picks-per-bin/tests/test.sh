#!/bin/bash
echo 0 >/logs/verifier/reward.txt
if python3 -I /tests/run-grader; then
  echo 1 >/logs/verifier/reward.txt
fi
