"""A Spark session for the command line, and its failures in plain words."""

import logging
import os
import re
import shutil
import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.sql import DataFrame, SparkSession

from stream_svdd.errors import UserError

_URL = re.compile(
    r"local(\[(\*|[1-9]\d*)(,\s*\d+)?\])?|local-cluster\[[1-9]\d*,\s*[1-9]\d*,\s*\d+\]"
    r"|yarn|k8s://\S+|spark://[^\s,/]+:\d+(,[^\s,/]+:\d+)*"
)
_CONNECT_S = 5
_SETTINGS = {
    "spark.sql.caseSensitive": "true",
    "spark.sql.legacy.parquet.nanosAsLong": "true",  # as pandas writes times
    "spark.sql.parquet.mergeSchema": "true",  # or the fields of one file would stand for those of all
    "spark.sql.session.timeZone": "UTC",
    "spark.ui.enabled": "false",  # it would listen on every address, with no password
}
_CAUSE = re.compile(
    r"^(?:Caused by: |Exception in thread \S+ |: )?[\w.]+(?:Error|Exception): (.+)", re.MULTILINE
)


@contextmanager
def read_parquet(url: str, data: str) -> Iterator[DataFrame]:
    """Open a Parquet file or folder, by its path or its URL, on the Spark cluster at ``url``."""
    place = _locate(data)
    _check_java()
    _check_master(url)
    conf = SparkConf().setMaster(url).setAppName("stream-svdd").setAll(list(_SETTINGS.items()))
    if url.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # this one has stream-svdd
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    warnings.filterwarnings("ignore", ".*support pandas")  # only Arrow is used
    descriptor, log = tempfile.mkstemp(".log", "stream-svdd-spark-")
    try:
        with os.fdopen(descriptor, "wb") as sink:
            gateway = launch_gateway(conf, {"stdout": sink, "stderr": sink})  # type: ignore[no-untyped-call]
        with SparkContext(conf=conf, gateway=gateway) as context:
            if not url.startswith("local"):  # a job may wait for executors, and only the log says so
                logging.getLogger(__name__).info("connected to Spark", extra={"log": log})
            yield SparkSession(context).read.parquet(place)
    except (PySparkException, Py4JError) as error:
        causes = _CAUSE.findall(str(error)) or _CAUSE.findall(Path(log).read_text(errors="replace"))
        cause = causes[-1] if causes else str(error).strip().partition("\n")[0]
        message = f"Spark at {url} could not train on {data}: {_public(cause)[:400]} (its log: {log})"
        raise UserError(_public(message)) from error
    except BaseException:
        Path(log).unlink()
        raise
    Path(log).unlink()


def _public(text: str) -> str:
    """Without the credentials that a URL may hold.

    >>> _public("s3a://key:sec/ret@bucket/a or https://host/b?sig=secret")
    's3a://bucket/a or https://host/b'
    """
    return re.sub(r"(://)(?:\S*@)?([^\s?]*)\S*", r"\1\2", text)


def _locate(data: str) -> str:
    if re.match(r"\w+:/", data):
        return data
    path = Path(data).absolute()
    path.stat()
    files = path.rglob("*") if path.is_dir() else [path]
    # Spark passes over names such as _SUCCESS.
    if not any(file.is_file() and file.stat().st_size and file.name[0] not in "._" for file in files):
        raise UserError(f"{data} holds no Parquet data")
    return "file://" + re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", str(path))  # a path, and not a pattern


def _check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=home and str(Path(home, "bin"))):
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise UserError(f"Spark needs Java 17 or newer, and there is no java {where}")


def _check_master(url: str) -> None:
    if not _URL.fullmatch(url):
        raise UserError(
            f"{_public(url)!r} is not a Spark URL, such as local[*], spark://HOST:7077, yarn or k8s://https://HOST:PORT"
        )
    if url.startswith("spark://"):  # Spark itself would try for a minute
        for address in url.removeprefix("spark://").split(","):
            host, _, port = address.rpartition(":")
            try:
                return socket.create_connection((host.strip("[]"), int(port)), _CONNECT_S).close()
            except OSError as error:
                cause = error
        raise UserError(f"no Spark master answers at {_public(url)}: {cause}")
    return None
