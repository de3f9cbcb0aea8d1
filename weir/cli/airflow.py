"""`weir airflow`: Airflow's scheduler and web server on this machine, with the project's DAGs."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

import httpx

from beam_ingest.errors import DataError, UsageError
from weir.project.layout import dbt_folders, own_folder
from weir.project.settings import Settings, load_settings
from weir.steps.build import NO_TELEMETRY, parse

_HOST, _USER = "127.0.0.1", "admin"
# Airflow's log server cannot be kept to loopback, and the web server reads the same files anyway.
# No task defers, so there is no triggerer.
_COMPONENTS = {"api-server": [], "dag-processor": [], "scheduler": ["--skip-serve-logs"]}
_AIRFLOW = [sys.executable, "-P", "-m", "airflow"]
_SCHEDULER = [sys.executable, "-P", "-m", "weir.dags.scheduler"]
_SECONDS_TO_START, _SECONDS_TO_STOP = 600, 20


def _secret(home: Path, name: str) -> str:
    if not (file := home / name).exists():
        file.write_text(secrets.token_hex(32 if name == "signing_key" else 8))
    return file.read_text()


def environment(settings: Settings, port: int) -> dict[str, str]:
    """Settings of another Airflow on this machine must not move this one's state or its port."""
    home, url = settings.state / "airflow", f"http://{_HOST}:{port}"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (passwords := home / "passwords.json").write_text(
        json.dumps({_USER: _secret(home, "password")})
    )
    fixed = {
        "CORE__DAGS_FOLDER": own_folder(settings.root) / "dags",
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__LOAD_EXAMPLES": False,
        "CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": False,
        "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{_USER}:admin",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": passwords,
        "DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home / 'airflow.db'}",
        "API__HOST": _HOST,
        "API__PORT": port,
        "API__BASE_URL": url,
        "API_AUTH__JWT_SECRET": _secret(home, "signing_key"),
        "SCHEDULER__ENABLE_HEALTH_CHECK": False,
        "COSMOS__ENABLE_TELEMETRY": False,
        "COSMOS__CACHE_DIR": home / "cosmos",
    }
    defaults = {
        "AIRFLOW__CORE__PARALLELISM": "4",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
        "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "300",
        "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "30",
        # Airflow often notices that a task has ended only at its next heartbeat.
        "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
        # DuckDB takes one writer, so tasks queue at its file.
        "WEIR_LOCK_TIMEOUT": "1800",
    }
    inherited = {name: value for name, value in os.environ.items() if name != "AIRFLOW_CONFIG"}
    ours = {f"AIRFLOW__{name}": str(value) for name, value in fixed.items()}
    return defaults | inherited | NO_TELEMETRY | ours | {"AIRFLOW_HOME": str(home)}


def _require_airflow() -> None:
    if not (find_spec("airflow") and find_spec("cosmos")):
        raise UsageError(
            "Airflow is not installed. In a clone of Weir, run `make install-all`; "
            "in a project from `weir init`, `pip install -r requirements.txt`."
        )


def run_command(words: Sequence[str], port: int) -> NoReturn:
    """A plain `airflow` would look in ~/airflow, and not find this project's."""
    settings = load_settings()
    _require_airflow()
    if not (settings.state / "airflow/airflow.db").exists():
        raise UsageError("This project has no Airflow yet. Start it with `weir airflow`.")
    os.execve(sys.executable, [*_AIRFLOW, *words], environment(settings, port))


def _check(settings: Settings, port: int) -> None:
    _require_airflow()
    if not ((folder := own_folder(settings.root)) / "dags").is_dir():
        raise UsageError(f"{folder} has no dags/ folder. Copy it from a new `weir init`.")
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError):
        raise UsageError(f"Port {port} is not free. Choose another with --port.") from None


def _stop(process: subprocess.Popen[bytes]) -> None:
    """The component and its workers, which share its process group."""
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(_SECONDS_TO_STOP)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _is_ready(url: str) -> bool:
    try:
        health = httpx.get(f"{url}/api/v2/monitor/health", trust_env=False).json()
    except (httpx.HTTPError, ValueError):
        return False
    return all(health[part]["status"] == "healthy" for part in ("scheduler", "dag_processor"))


def _dbt_files(root: Path) -> dict[Path, float]:
    files = (file for folder in dbt_folders(root) for file in (root / folder).rglob("*"))
    return {file: file.stat().st_mtime for file in [root / "dbt_project.yml", *files]}


def serve(port: int) -> None:
    """Runs until it is interrupted."""
    settings, url = load_settings(), f"http://{_HOST}:{port}"
    _check(settings, port)
    print("Starting Airflow. The first start takes about a minute.", flush=True)
    parsed = _dbt_files(settings.root)
    parse(settings)
    env = environment(settings, port)
    home = Path(env["AIRFLOW_HOME"])
    running: dict[str, subprocess.Popen[bytes]] = {}

    def start(name: str, *arguments: str) -> subprocess.Popen[bytes]:
        with (home / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(
                [*(_SCHEDULER if name == "scheduler" else _AIRFLOW), name, *arguments],
                cwd=settings.root,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        stack.callback(_stop, process)
        return process

    def pause() -> None:
        time.sleep(1)
        for name, process in running.items():
            if process.poll() is not None:
                raise DataError(f"Airflow's {name} stopped. See {home / name}.log")

    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if start("db", "migrate").wait():
            raise DataError(f"Airflow could not set up its database. See {home / 'db.log'}")
        running |= {name: start(name, *arguments) for name, arguments in _COMPONENTS.items()}
        deadline = time.monotonic() + _SECONDS_TO_START
        while not _is_ready(url):
            pause()
            if time.monotonic() > deadline:
                raise DataError(f"Airflow did not start. Its logs are in {home}")
        print(f"Airflow is at {url}. Log in as {_USER} with {_secret(home, 'password')}")
        print("The DAGs start paused. Stop with Ctrl-C.", flush=True)
        while True:
            pause()
            try:
                if (files := _dbt_files(settings.root)) != parsed:
                    parsed = files
                    parse(settings)
            except (UsageError, FileNotFoundError) as error:  # an edit that is under way
                print(error, file=sys.stderr, flush=True)
