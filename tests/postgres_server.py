"""A real PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
from tenacity import Retrying, stop_after_delay, wait_fixed

PASSWORD = "hunter2-secret"


class PostgresServer:
    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="guard-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        # A collation that does not sort by bytes, as most real databases have.
        locale = "--locale-provider=icu", "--icu-locale=en-US", "--locale=C", "--encoding=UTF8"
        self._run(
            "initdb", "--username=guard", "--auth=scram-sha-256", "--pwfile=password", "--no-sync", *locale
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "--log=log", "-o", f"-h 127.0.0.1 -p {self.port} -k {self._folder}")

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        name = f"d{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def has_extension(self, name):
        with psycopg.connect(self.url("postgres")) as connection:
            return bool(
                connection.execute("SELECT 1 FROM pg_available_extensions WHERE name = %s", [name]).fetchone()
            )

    def url(self, database):
        return f"postgresql://guard:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def pooled(self, url):
        """The same database behind PgBouncer, in session mode."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (self._folder / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=guard password={PASSWORD}\n[pgbouncer]\n"
            f"listen_addr=127.0.0.1\nlisten_port={port}\nunix_socket_dir=\nauth_type=any\ndefault_pool_size=80\n"
        )
        command = [shutil.which("pgbouncer"), "--quiet", "pool.ini"]
        with subprocess.Popen(command, cwd=self._folder, user=self._user) as pool:
            try:
                pooled = url.replace(f":{self.port}/", f":{port}/")
                Retrying(stop=stop_after_delay(20), wait=wait_fixed(0.1))(psycopg.connect, pooled).close()
                yield pooled
            finally:
                pool.kill()

    def _run(self, program, *arguments):
        command = [shutil.which(program), "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


def all_rows(url):
    """Every row of every table, as one text."""
    with psycopg.connect(url) as connection:
        listed = "SELECT schemaname, tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information_)'"
        tables = connection.execute(listed).fetchall()
        return str([connection.execute(f'SELECT t::text FROM {s}."{t}" t').fetchall() for s, t in tables])
