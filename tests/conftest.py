import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import coldchain

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "agg"
gc.set_threshold(100_000)  # with so much imported, collecting at the usual pace takes much of the tests' time
# A shell has its background jobs ignore Ctrl-C, and the programs that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def nothing_leaves_this_machine(tmp_path_factory):
    """A bucket that a test forgets to serve is a closed local port, and the cache is a scratch folder."""
    os.environ["STORAGE_EMULATOR_HOST"] = "http://127.0.0.1:9"
    os.environ["COLDCHAIN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def traces():
    folder = Path(os.environ.get("COLDCHAIN_TRACES", "no-such-folder"))
    if not folder.is_dir():
        pytest.skip("COLDCHAIN_TRACES does not name a folder of trace samples")
    return folder.resolve()


@pytest.fixture(scope="session")
def google(traces, tmp_path_factory):
    """The profile of Google 2011 parts 0-9, with links mined from parts 0-99."""
    output = tmp_path_factory.mktemp("google") / "profile"
    return coldchain.ingest("google-2011", traces / "google-2011", output, parts="0-9", link_parts="0-99")
