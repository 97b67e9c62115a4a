"""PostgreSQL, Redis and an S3 server (MinIO), each on a free loopback port."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import redis

from tests.support.processes import Process, free_port, until
from tests.support.programs import require_program
from tests.support.server import Server, clean_environment


class _Service:
    process: Process
    stop_signal = signal.SIGKILL

    def start(self):
        if self.process.popen is None or self.process.popen.poll() is not None:
            self.process.start()
            until(self._is_up, what=type(self).__name__)

    def crash(self):
        if self.process.popen is not None:
            self.process.popen.send_signal(self.stop_signal)
            self.process.popen.wait()

    def _is_up(self):
        assert self.process.popen.poll() is None, self.process.output
        try:
            return self.answers()
        except (psycopg.OperationalError, redis.RedisError, httpx.TransportError):
            return False


class Postgres(_Service):
    stop_signal = signal.SIGQUIT  # no checkpoint, so the next start is a crash recovery

    def __init__(self, folder):
        initdb, postgres = require_program("initdb"), require_program("postgres")
        self.port, data = free_port(), folder / "postgres"
        data.mkdir()
        user = {"cwd": data}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            user["user"] = "nobody"
            shutil.chown(data, "nobody")
        command = [initdb, "-D", data, "-U", "minvol", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*command, "--no-locale"], check=True, capture_output=True, **user)
        command = [postgres, "-D", data, "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        command += ["-c", "fsync=off"]  # the tests crash its processes, never the machine
        self.process = Process(command, folder / "postgres.log", **user)

    def url(self, database="postgres"):
        return f"postgresql://minvol@127.0.0.1:{self.port}/{database}"

    def answers(self):
        psycopg.connect(self.url()).close()
        return True

    @contextmanager
    def frozen(self):
        """Each backend leads a process group of its own, so they are signalled one by one."""
        processes = [psutil.Process(self.process.popen.pid)]
        processes[0].suspend()
        processes += self.process.children()
        try:
            _signal_each(processes, signal.SIGSTOP)
            yield
        finally:
            _signal_each(processes, signal.SIGCONT)

    @contextmanager
    def refusing(self, url):
        """An outage of one database that ends at once, where a restart takes its own time."""
        name = url.rpartition("/")[2]
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            connection.execute(
                "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s",
                [name],
            )
            yield
            connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    def new_database(self, encoding="UTF8"):
        name = f"minvol_{uuid.uuid4().hex[:8]}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING {encoding}")
        return self.url(name)


def _signal_each(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Redis(_Service):
    def __init__(self, folder, *options):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        command = [require_program("redis-server"), "--bind", "127.0.0.1", "--port", port]
        self.process = Process([*command, "--save", "", *options], folder / "redis.log", cwd=folder)

    def _send(self, command):
        with redis.Redis.from_url(self.url, retry=None) as client:
            return client.execute_command(command)

    def answers(self):
        return self._send("PING")

    def flush(self):
        self._send("FLUSHALL")


class S3(_Service):
    def __init__(self, folder):
        self.port = free_port()
        address, secret = f"127.0.0.1:{self.port}", uuid.uuid4().hex
        self.endpoint = f"http://{address}"
        # With an endpoint and keys given, the client looks nowhere else for either.
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": "minvol",
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_REGION": "us-east-1",
        }
        (folder / "s3" / "arrays").mkdir(parents=True)  # a folder is a bucket
        env = {"MINIO_ROOT_USER": "minvol", "MINIO_ROOT_PASSWORD": secret, "HOME": str(folder)}
        env |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
        command = [require_program("minio"), "server", "--address", address, folder / "s3"]
        self.process = Process(command, folder / "s3.log", env=clean_environment() | env)

    def answers(self):
        health = f"{self.endpoint}/minio/health/cluster"
        return httpx.get(health, trust_env=False, verify=False).is_success


def services_folder():
    folder = Path(tempfile.mkdtemp(prefix="minvol-lab-"))
    folder.chmod(0o711)  # for the user that PostgreSQL runs as
    return folder


class Lab:
    def __init__(self):
        self.folder = services_folder()
        self._services = []

    def __enter__(self):
        try:
            self._services = [kind(self.folder) for kind in (Postgres, Redis, S3)]
            self.postgres, self.redis, self.s3 = self._services
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for service in self._services:
            service.crash()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        """Whichever are down."""
        for service in self._services:
            service.start()

    def server(self, folder, **settings):
        """A minvol with a new database on these services."""
        self.start()
        urls = {
            "database_url": self.postgres.new_database(),
            "broker_url": self.redis.url,
            "storage_url": "s3://arrays/minvol",
        }
        return Server(folder, self.s3.environment, **urls | settings)
