"""A real PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import closing
from pathlib import Path

from adbc_driver_postgresql import dbapi

PASSWORD = "Sw0rdfish-9x"


def find_binaries():
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(initdb).resolve().parent for initdb in found if initdb), None)


class Server:
    def __init__(self, binaries, folder):
        self.binaries, self.folder = binaries, Path(folder)
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        with closing(socket.create_server(("127.0.0.1", 0))) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://loader:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        options = "--no-sync --no-locale -E UTF8 -U loader -A scram-sha-256 --pwfile password"
        self._run("initdb", "data", *options.split())

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c timezone=Asia/Tokyo"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "-D", "data", "-m", mode)

    def connect(self, autocommit=True):
        return dbapi.connect(self.url, autocommit=autocommit)

    def execute(self, script):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.executescript(script)

    def rows(self, query):
        with self.connect() as connection, connection.cursor() as cursor:
            return cursor.execute(query).fetchall()

    def load(self, name, table):
        self.execute(f"drop table if exists {name}")
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(name, table)

    def _run(self, program, *arguments):
        command = [self.binaries / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)
