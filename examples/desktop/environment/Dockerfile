# A desktop: a virtual display, a browser, xdotool for input, and ImageMagick, with which `look` sees the screen.
FROM python:3.12-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends chromium fonts-dejavu-core imagemagick xdotool xvfb \
 && rm -rf /var/lib/apt/lists/*
COPY desktop.sh /usr/local/bin/desktop
ENV DISPLAY=:77
ENTRYPOINT ["sh", "/usr/local/bin/desktop"]
WORKDIR /app

# The example's own program. Replace all from here with yours.
COPY kiosk/ /opt/kiosk/
ENV DESKTOP_PROGRAM="python3 /opt/kiosk/kiosk.py"
HEALTHCHECK CMD xdotool search --name '^Label printer'
