"""Start database servers for tests. Each stops when the test process exits.

ID3GEN_POSTGRES_PREFIX, ID3GEN_MYSQL_PREFIX and ID3GEN_TRINO_PREFIX are the absolute paths of conda
environments, which `.ci/test-servers` sets. The defaults are the system's PostgreSQL and MariaDB,
and no Trino.
"""

import atexit
import glob
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from id3gen.database.connection import DatabaseError, open_database

_STARTUP_TIMEOUT_SECONDS = 180

exit_stack = ExitStack()
atexit.register(exit_stack.close)


def skip_or_fail(dependency):
    if os.environ.get("ID3GEN_REQUIRE_ENGINES") == "1":
        pytest.fail(f"{dependency} is not installed, and ID3GEN_REQUIRE_ENGINES=1")
    pytest.skip(f"{dependency} is not installed")


def find_program(name, *extra_directories):
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *extra_directories]))
    return path or skip_or_fail(name)


def get_install_prefix(engine_name):
    """Return the installation directory that the environment selects, or None."""
    prefix = os.environ.get(f"ID3GEN_{engine_name.upper()}_PREFIX")
    return Path(prefix) if prefix else None


def create_temporary_directory():
    """Create a directory outside pytest's `tmp_path`, which is too long for a Unix socket path."""
    return Path(exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="id3gen-")))


def start_postgres():
    if prefix := get_install_prefix("postgres"):
        initdb = prefix / "bin/initdb"
    else:
        initdb = Path(find_program("initdb", *glob.glob("/usr/lib/postgresql/*/bin"))).resolve()
    directory = create_temporary_directory()
    popen_options = {}
    if os.geteuid() == 0:  # PostgreSQL does not run as root.
        shutil.chown(directory, "nobody")
        popen_options["user"] = "nobody"
    init_command = [initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8"]
    init_command += ["--no-locale", "--no-sync"]
    subprocess.run(init_command, check=True, capture_output=True, cwd=directory, **popen_options)
    url = f"postgresql+psycopg://postgres@/postgres?host={directory}"
    _run_server(
        [initdb.with_name("postgres"), "-D", "data", "-h", "", "-k", directory, "-F"],
        directory,
        url,
        "CREATE COLLATION insensitive "
        "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        **popen_options,
    )
    return url


def start_mysql():
    directory = create_temporary_directory()
    # A server that starts deletes the temporary tables in its tmpdir, even those of another server.
    common_flags = ["--no-defaults", f"--datadir={directory}/data", f"--tmpdir={directory}"]
    if os.geteuid() == 0:
        common_flags.append("--user=root")
    server_flags = [f"--socket={directory}/socket", f"--pid-file={directory}/pid"]
    server_flags += ["--skip-networking", "--skip-log-bin", "--innodb-flush-log-at-trx-commit=0"]
    if prefix := get_install_prefix("mysql"):
        executable = prefix / "bin/mysqld"
        init_command = [executable, *common_flags, "--initialize-insecure"]
        server_flags.append("--mysqlx=OFF")
    else:
        executable = find_program("mariadbd", "/usr/sbin")
        init_command = [find_program("mariadb-install-db"), *common_flags]
        init_command.append("--auth-root-authentication-method=normal")
    subprocess.run(init_command, check=True, capture_output=True)
    url_format = f"mysql+pymysql://root@localhost/{{}}?unix_socket={directory}/socket"
    _run_server(
        [executable, *common_flags, *server_flags],
        directory,
        url_format.format(""),
        "CREATE DATABASE IF NOT EXISTS test",
    )
    return url_format.format("test")


def start_trino():
    """Start a single node with default limits, and only the memory connector."""
    prefix, directory = get_install_prefix("trino"), create_temporary_directory()
    server_directory = prefix / "opt/trino-server"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (directory / "plugin").mkdir()
    (directory / "plugin/memory").symlink_to(server_directory / "plugin/memory")
    (directory / "etc/catalog").mkdir(parents=True)
    (directory / "etc/catalog/memory.properties").write_text("connector.name=memory\n")
    (directory / "etc/config.properties").write_text(
        "node.environment=test\n"
        "node.bind-ip=127.0.0.1\n"
        "node.internal-address=127.0.0.1\n"
        f"http-server.http.port={port}\n"
        f"discovery.uri=http://127.0.0.1:{port}\n"
    )
    command = [prefix / "bin/java", "-Xmx3G", "-Djdk.attach.allowAttachSelf=true"]
    command += ["-XX:TieredStopAtLevel=1"]  # Optimizing compilation costs more than it saves here.
    command += ["-Dconfig=etc/config.properties", "-cp", f"{server_directory}/lib/*"]
    url = f"trino://test@127.0.0.1:{port}/memory/default"
    _run_server(
        [*command, "io.trino.server.TrinoServer"],
        directory,
        url,
        "CREATE TABLE IF NOT EXISTS startup AS SELECT 1 AS x",
    )
    return url


def _run_server(command, directory, url, setup_sql, **popen_options):
    """Start `command` in `directory`, and wait until the server at `url` has run `setup_sql`."""
    log_path = directory / "server.log"
    with log_path.open("w") as log:
        server = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log, **popen_options)
    exit_stack.callback(server.wait)
    exit_stack.callback(server.terminate)
    deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
    while True:
        try:
            with open_database(url, writable=True) as database:
                database.execute(setup_sql)
            return
        except DatabaseError as error:
            if server.poll() is not None or time.monotonic() > deadline:
                error.add_note(log_path.read_text()[-3000:])
                raise
            time.sleep(0.2)
