"""Each test changes from Python 3.12 to 3.14. A comment marks the line that must be named as its proved origin."""

import asyncio
import decimal
import io
import json
import logging
import ntpath
import os
import pkgutil
import random
import sqlite3
import tempfile
import time
import typing
from pathlib import Path, PurePath

import pytest


def test_variable(monkeypatch):
    monkeypatch.setenv("SHOP_NAME", PurePath("a.").stem)  # origin: variable
    assert os.getenv("SHOP_NAME") == "a."


def test_folder(tmp_path):
    if ntpath.isabs("/a"):  # origin: folder
        os.mkdir(tmp_path / "a")
    assert os.path.isdir(tmp_path / "a")


def test_swallowed(tmp_path):
    try:
        pkgutil.get_loader("os")  # origin: swallowed
        open(tmp_path / "a", "w").close()
    except AttributeError:
        pass
    assert os.listdir(tmp_path)


def test_two_files(tmp_path):
    (tmp_path / "noise").write_text(PurePath("b.").suffix)
    with open(tmp_path / "a", "w") as file:
        json.dump(ntpath.isabs("/a"), file)  # origin: two_files
    assert (tmp_path / "a").read_text() == "true"


def test_seed():
    random.seed(len(PurePath("a.").stem))  # origin: seed
    assert random.getrandbits(8) == 244


def test_precision():
    with decimal.localcontext() as context:
        context.prec = len(PurePath("a.").stem)  # origin: precision
        assert str(decimal.Decimal(1) / 3) == "0.33"


def test_callback():
    loop = asyncio.new_event_loop()
    future = loop.create_future()
    loop.call_soon(lambda: future.set_result(PurePath("a.").stem))  # origin: callback
    assert loop.run_until_complete(future) == "a."


class Lazy:
    def __str__(self):
        return str(bool(pkgutil.get_loader("os")))  # origin: handler


def test_handler():
    stream, logger = io.StringIO(), logging.Logger("shop")
    logger.addHandler(logging.StreamHandler(stream))
    logger.error("%s", Lazy())
    assert stream.getvalue() == "True\n"


class Box:
    def __init__(self):
        self.noise = PurePath("b.").suffix
        self.out = io.StringIO()


def test_other_attribute():
    box = Box()
    if ntpath.isabs("/a"):  # origin: other_attribute
        box.out.write("a")
    assert box.out.getvalue() == "a"


def test_other_item():
    state = {"noise": PurePath("b.").suffix, "log": []}
    if ntpath.isabs("/a"):  # origin: other_item
        state["log"].append(1)
    assert len(state["log"]) == 1


def test_own_path():
    assert PurePath(str(Path(__file__).parent / "a.")).stem == "a."  # origin: own_path


def test_temporary_path():
    assert PurePath(tempfile.mkdtemp() + "/a.").stem == "a."  # origin: temporary_path


def test_frozen_clock(monkeypatch):
    for name in ("time", "monotonic", "process_time"):
        monkeypatch.setattr(time, name, lambda: 9e12)
    assert [PurePath("a.").stem for _ in range(50)][-1] == "a."  # origin: frozen_clock


def test_unrelated_branch():
    if PurePath("b.").suffix:
        logging.Logger("shop").setLevel(3)
    assert len(repr(typing.Optional[int])) > 15  # first seen: unrelated_branch


@pytest.fixture(scope="module")
def database():
    return sqlite3.connect(":memory:")


def test_fills(database):
    database.execute("create table names (name)")
    database.execute("insert into names values (?)", [PurePath("a.").stem])  # origin: left_in_database


def test_left_in_database(database):
    assert database.execute("select name from names").fetchone()[0] == "a."
