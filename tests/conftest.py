import fcntl
import os
import uuid
from contextlib import closing

import hypothesis
import pytest
import sqlalchemy as sa
from threadpoolctl import threadpool_limits

from sayso.engines.catalogue import DEFAULT, Engines
from sayso.evaluation.folder import Folder
from sayso.evaluation.scoring import score_folder
from sayso.settings import Settings
from sayso.store.store import Store
from sayso.vad.recording import find_phrase
from tests.agents.cluster import Cluster
from tests.material import SHARED, TAKES, pcm, run_tool

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def without_the_developers_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SAYSO_") and "_TEST_" not in name]:
            patch.delenv(name)
        patch.setenv("SAYSO_HOME", str(tmp_path_factory.mktemp("unused-home")))
        yield


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """As in the command. More threads add in another order, and tests compare scores to the last digit."""
    with threadpool_limits(1):
        yield


def service(name):
    """`make test` starts the services and names them in these variables."""
    if address := os.environ.get(f"SAYSO_TEST_{name}"):
        return address
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not running; see deploy/services")


@pytest.fixture(scope="session")
def kafka():
    return service("KAFKA")


@pytest.fixture(scope="session")
def redis_url():
    """Tests flush it, so each of the processes that run them has a database of its own."""
    return f"{service('REDIS').removesuffix('/0')}/{os.environ.get('PYTEST_XDIST_WORKER', 'gw0').removeprefix('gw')}"


@pytest.fixture(scope="session")
def new_postgres():
    url = sa.make_url(service("DATABASE"))
    server = sa.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")

    def create():
        name = f"test_{uuid.uuid4().hex}"
        with server.connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        return url.set(database=name).render_as_string(hide_password=False)

    yield create
    server.dispose()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, kafka, redis_url, new_postgres):
    """Four workers with the default settings."""
    home = tmp_path_factory.mktemp("cluster")
    with closing(Cluster(home, kafka=kafka, redis=redis_url, database=new_postgres())) as started:
        started.wait()
        yield started


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home")


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request, tmp_path):
    database = request.getfixturevalue("new_postgres")() if request.param == "postgresql" else None
    return Settings(home=tmp_path / "home", database=database)


@pytest.fixture
def store(either_database):
    with closing(Store(either_database)) as opened:
        yield opened


@pytest.fixture(scope="session")
def engine():
    return Engines()[DEFAULT]


@pytest.fixture(scope="session")
def hear(engine):
    return lambda samples, enrolling=False: engine.describe(find_phrase(samples), enrolling=enrolling)


@pytest.fixture(scope="session")
def template(engine, hear):
    return engine.enrol([hear(pcm(take), enrolling=True) for take in TAKES], min_speech_s=0.5)


@pytest.fixture(scope="session")
def judge(engine, hear, template):
    """The library's verdict on samples, against the demo voice."""
    reference = engine.load(template)
    return lambda samples: engine.judge(engine.compare(reference, hear(samples)), min_speech_s=0.5).verdict


@pytest.fixture(scope="session")
def trials(tmp_path_factory):
    """Real speech over simulated lines, in `quiet` and `field`, with a seed that nothing was fitted on."""
    if not SHARED.is_dir():
        pytest.skip("the speech corpus is not in ../shared")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "trials"  # one for all the processes
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "field" / "trials.csv").exists():
            run_tool("make_trials.py", folder, "--conditions", "quiet", "field", "--phrases", 2, "--seed", 7)
    return folder


@pytest.fixture(scope="session")
def quiet(trials, engine):
    return score_folder(Folder.read(trials / "quiet"), engine)
