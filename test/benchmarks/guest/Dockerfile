# A machine like those of OSWorld and Agents' Last Exam: a display, and a user whose sudo asks for a password.
FROM python:3.12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends mount p7zip-full procps scrot sudo xvfb
RUN pip install 'fastapi<0.130' aiohttp cua-core==0.3.2 flask lxml numpy pillow pyperclip python-xlib requests uvicorn \
 && pip install --no-deps --ignore-requires-python cua-computer-server==0.3.46 pynput
RUN useradd --create-home --groups sudo user && echo user:password | chpasswd && touch /home/user/.Xauthority \
 && install -d -m 1777 /tmp/.X11-unix && install -d -o user /media/user/data/agenthle
USER user
WORKDIR /home/user
ENV DISPLAY=:91 OSWORLD_SERVER_HOST=127.0.0.1 DO_NOT_TRACK=1 CUA_TELEMETRY=0 CUA_TELEMETRY_ENABLED=false
ENTRYPOINT ["sh", "-c", "rm -f /tmp/.X91-lock /tmp/.X11-unix/X91; Xvfb :91 -screen 0 800x600x24 -nolisten local -noreset & until [ -S /tmp/.X11-unix/X91 ]; do sleep .05; done; exec \"$@\"", "sh"]
