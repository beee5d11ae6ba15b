"""Own fields that first appear below a log's head. Only a job that names an unknown column looks for them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain

from logkin.columns import own_column
from logkin.engines.dataset import Engine
from logkin.engines.scratch import Scratch
from logkin.files import blocks
from logkin.log_formats.format import OWN, find_field
from logkin.parsing.log import Log
from logkin.parsing.reader import Request, read_block
from logkin.parsing.tasks import LogBlock, blocks_of, plan_tasks
from logkin.pipeline.inputs import BLOCKS_TOGETHER, Inputs


def with_late_fields(inputs: Inputs, column: str, engine: Engine, stack: ExitStack) -> Inputs:
    """The inputs with the fields that the logs have, as far as the first block with this column."""
    if not inputs.logs:
        return inputs
    inputs.check_engine(engine)
    disk = stack.enter_context(closing(Scratch()))
    searched, logs = zip(*(_twice(log, disk) for log in inputs.logs), strict=True)
    request = Request(("time",), all_fields=True)
    tasks = plan_tasks(searched, blocks.BLOCK_SIZE)
    found = dict.fromkeys(inputs.late_fields)
    for names in engine.expand(tasks, blocks_of, together=BLOCKS_TOGETHER).map(partial(_fields_in, request)):
        found.update(dict.fromkeys(names))
        if find_field(column, map(own_column, names)):
            break
    return replace(inputs, logs=list(logs), late_fields=tuple(found))


def _fields_in(request: Request, block: LogBlock) -> list[str]:
    hits, _ = read_block(request, block)
    return [name.removeprefix(OWN) for name in hits.columns if name.startswith(OWN)]


def _twice(log: Log, disk: Scratch) -> tuple[Log, Log]:
    """The log for the search, and for the job after it. What the search takes of a pipe waits on disk."""
    if not log.opened:
        return log, log
    stream, rest = log.opened
    saved: list[Callable[[], bytes]] = []

    def saving() -> Iterator[bytes]:
        for block in rest:
            saved.append(disk.put(block))
            yield block

    again = chain((load() for load in saved), rest)
    return replace(log, opened=(stream, saving())), replace(log, opened=(stream, again))
