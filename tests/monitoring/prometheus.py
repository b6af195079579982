"""A real Prometheus with the shipped configuration and rules, and the queries that are shipped."""

import json
import re
import subprocess
from contextlib import suppress
from urllib.parse import urlencode

import yaml

from tests.agents.cluster import fetch, free_port, wait_until
from tests.deploy.compose import DEPLOY, program, read_yaml

FOLDER = DEPLOY / "prometheus"
CONFIG = read_yaml(FOLDER / "prometheus.yml")
RULES = [
    rule for name in CONFIG["rule_files"] for group in read_yaml(FOLDER / name)["groups"] for rule in group["rules"]
]
ALERTS = {rule["alert"] for rule in RULES if "alert" in rule}
PANELS = json.loads((DEPLOY / "grafana/dashboards/sayso.json").read_text())["panels"]
TARGETS = [target for panel in PANELS for target in panel.get("targets", ())]


def selectors(query):
    """The series that a query names, each with its matchers."""
    bare = re.sub(r"\b(by|on) \([^)]*\)|\[\w+]|\b(or|and|unless)\b", " ", query)
    return [name + labels for name, labels in re.findall(r"\b([a-zA-Z_][\w:]*+)(?!\s*\()(\{[^}]*})?", bare)]


class Prometheus:
    """It looks more often than the shipped one, and a file stands in for Compose's DNS."""

    def __init__(self, folder):
        self._targets, self.url = folder / "targets.json", f"http://127.0.0.1:{free_port()}"
        (job,) = CONFIG["scrape_configs"]
        job = dict(job, file_sd_configs=[{"files": [str(self._targets)], "refresh_interval": "1s"}])
        self._ports = {name: lookup["port"] for lookup in job.pop("dns_sd_configs") for name in lookup["names"]}
        config = {
            "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
            "rule_files": [str(FOLDER / name) for name in CONFIG["rule_files"]],
            "scrape_configs": [job],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=series"]
        with (folder / "prometheus.log").open("w") as log:
            listen = f"--web.listen-address={self.url.removeprefix('http://')}"
            self.process = subprocess.Popen([*command, listen], cwd=folder, stderr=log)

    def resolve(self, containers):
        groups = [
            {"targets": [f"{one.host}:{self._ports[one.role]}"], "labels": {"__meta_dns_name": one.role}}
            for one in containers
        ]
        self._targets.with_suffix(".part").write_text(json.dumps(groups))
        self._targets.with_suffix(".part").replace(self._targets)

    def ask(self, path, **query):
        return json.loads(fetch(f"{self.url}/api/v1/{path}?{urlencode(query)}"))["data"]

    def query(self, text):
        return self.ask("query", query=text)["result"]

    def values(self, text):
        return [float(series["value"][1]) for series in self.query(text)]

    def until(self, text):
        def answer():
            with suppress(OSError):
                return self.values(text)

        return wait_until(answer)

    def firing(self):
        return {alert["labels"]["alertname"] for alert in self.ask("alerts")["alerts"] if alert["state"] == "firing"}

    def close(self):
        self.process.kill()
        self.process.wait()
