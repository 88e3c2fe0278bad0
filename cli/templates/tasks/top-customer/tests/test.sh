#!/bin/bash
# The grader. No role sees this folder. It works from its own copy of the input, which the Actor cannot change.
expected=$(sed -E '1d; s/^[0-9]+,"?([^"]*)"?,(-?[0-9]+)$/\2\t\1/' /tests/orders.csv |
  awk -F'\t' '{ total[$2] += $1 } END { for (name in total) print total[name] "\t" name }' |
  sort -n | tail -n 1 | cut -f 2)

if [ "$(cat /app/answer.txt 2>/dev/null)" = "$expected" ]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
