"""A provider for OSWorld whose machine is a container, and whose snapshots are its commits."""

import json
import os
import subprocess
import time

import requests


def docker(*arguments: str) -> None:
    subprocess.run(["docker", *arguments], check=True, capture_output=True)


class Containers:
    has_snapshots = True

    def __init__(self) -> None:
        self.guest = json.loads(os.environ["GUEST"])
        self.image = self.guest["image"]
        self.is_running = False

    def start_emulator(self, *_: object) -> None:
        if not self.is_running:
            docker("run", *self.guest["flags"], self.image, *self.guest["command"])
            self.is_running = True
        for _tries in range(300):
            try:
                requests.get(f"http://127.0.0.1:{self.guest['port']}/platform", timeout=5)
                return
            except requests.ConnectionError:
                time.sleep(0.1)

    def get_ip_address(self, _path: str) -> str:
        return f"127.0.0.1:{self.guest['port']}:0:0:0"

    def save_state(self, _path: str, name: str) -> None:
        docker("commit", self.guest["name"], name)

    def revert_to_snapshot(self, _path: str, name: str) -> None:
        self.stop_emulator()
        self.image = self.guest["image"] if name == "init_state" else name

    def stop_emulator(self, *_: object) -> None:
        docker("rm", "--force", self.guest["name"])
        self.is_running = False
