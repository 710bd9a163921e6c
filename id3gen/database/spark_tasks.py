"""Run the functions of `executor_tasks` on Spark's executors."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

lazy from pyspark import cloudpickle

from id3gen.database import executor_tasks
from id3gen.database.connection import DatabaseError
from id3gen.database.session import Session

type BatchTask = Callable[[Iterable[Any]], Iterator[Any]]
"""A function of the Arrow record batches of one partition."""


@contextmanager
def persist_task_result(
    session: Session, query: str, task: BatchTask, schema: str
) -> Iterator[Any]:
    """Yield the result of `task` on the rows of `query`: a DataFrame, cached until exit."""
    spark, call_guarded = session.database.connection, session.database.call_guarded
    frame = call_guarded(lambda: map_in_arrow(spark.sql(query), task, schema).persist())
    try:
        yield frame
    finally:
        with suppress(DatabaseError):
            call_guarded(frame.unpersist)


def map_in_arrow(frame: Any, task: BatchTask, schema: str) -> Any:
    """Call `frame.mapInArrow`, with this interpreter for the workers if Spark is in local mode.

    Spark's default is `python3`, which may not have NumPy installed.
    """
    cloudpickle.register_pickle_by_value(executor_tasks)  # so that executors do not need id3gen
    context = getattr(frame.sparkSession, "_sc", None)  # Spark Connect has no SparkContext
    if context is None or "PYSPARK_PYTHON" in os.environ or not context.master.startswith("local"):
        return frame.mapInArrow(task, schema)
    previous_executable, context.pythonExec = context.pythonExec, sys.executable
    try:
        return frame.mapInArrow(task, schema)
    finally:
        context.pythonExec = previous_executable
