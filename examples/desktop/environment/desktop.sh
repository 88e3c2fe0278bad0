#!/bin/sh
# Starts the display and DESKTOP_PROGRAM on it, and then runs its arguments.
# Without an abstract socket, sandboxes that share a network do not see each other's displays.
Xvfb "$DISPLAY" -screen 0 1024x768x24 -nolisten local -noreset &
until xdotool getdisplaygeometry >/dev/null 2>&1; do sleep 0.1; done
sh -c "${DESKTOP_PROGRAM:-:}" &
exec "$@"
