import subprocess
from contextlib import closing

from sayso.gateway import api
from sayso.remote import Client
from tests.agents.cluster import KEY, SAYSO, Cluster
from tests.material import GENUINE, TAKES


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_document(tmp_path):
    with closing(Cluster(tmp_path, roles=["serve"], max_requests_per_s=10_000)) as cluster:
        cluster.wait()
        url = cluster.workers["serve"].url
        with Client(url, KEY) as client:  # so that lists have something in them
            client.enroll("0", TAKES)
            client.verify("0", GENUINE)
        (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')  # or it waits for minutes
        checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        options = ["--checks", checks, "--seed", "1", "--max-examples", "15", "--phases", "coverage,fuzzing"]
        command = [SAYSO.with_name("schemathesis"), "run", f"{url}/openapi.json", "-H", f"Authorization: Bearer {KEY}"]
        done = subprocess.run([*command, *options], capture_output=True, text=True, cwd=tmp_path, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Tested: {len(api.routes)}" in done.stdout
