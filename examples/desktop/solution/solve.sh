#!/bin/bash
set -e
sleep 1
xdotool mousemove 150 110 click 1 sleep 0.3 type K-4172
xdotool key Tab type 3
xdotool key Tab space Tab Return
timeout 20 sh -c 'until [ -s /app/printed.jsonl ]; do sleep 0.1; done'
