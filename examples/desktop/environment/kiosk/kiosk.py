"""A label printer's window. What it prints goes to /app/printed.jsonl."""

import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FLAGS = ["--no-sandbox", "--test-type", "--no-first-run", "--disable-dev-shm-usage", "--disable-gpu"]
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
WINDOW = ["--user-data-dir=/tmp/kiosk", "--window-position=0,0", "--window-size=1024,768"]


class Printer(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(Path(__file__).with_name("kiosk.html").read_bytes())

    def do_POST(self) -> None:
        with Path("/app/printed.jsonl").open("ab") as printed:
            printed.write(self.rfile.read(int(self.headers["content-length"])) + b"\n")
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Printer)
    subprocess.Popen(["chromium", *FLAGS, *OFFLINE, *WINDOW, f"--app=http://127.0.0.1:{server.server_port}/"])
    server.serve_forever()
