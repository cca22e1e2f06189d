"""What is shipped for deployment agrees with the service."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from concilium.settings import Settings

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy/alerts.yml"
SETTINGS = {name.upper() for name in Settings.model_fields}

ANSWERS = 'concilium_request_seconds_count{route="/v1/models/{name}/predict",status="%d"}'
TIMES = 'concilium_request_seconds_bucket{route="/v1/models/{name}/predict",le="%s"}'
CARDS = 'concilium_request_seconds_count{route="/cds-services/{name}",status="%d"}'
# A start, then +step x minutes.
HEALTHY = {
    'up{job="concilium"}': "1x240",
    ANSWERS % 200: "0+1000x240",
    ANSWERS % 503: "0+1x240",
    TIMES % "0.25": "0+1000x240",
    TIMES % "1.0": "0+1000x240",
    TIMES % "+Inf": "0+1000x240",
    CARDS % 200: "0+100x240",
    CARDS % 412: "0+1x240",
    "concilium_worker_beats": "0+30x240",
    'concilium_jobs{status="queued"}': "0x200 3x40",
    'concilium_served_version{model="liver"}': "2x240",
    'concilium_served_version{model="draft"}': "0x240",
    'concilium_alarms{model="liver"}': "0x240",
    "concilium_unwiped_erasures": "0x230 1x10",
}
TROUBLES = {
    "ConciliumDown": {'up{job="concilium"}': "1x200 0x40"},
    "ConciliumAnswersFail": {ANSWERS % 503: "0+50x240"},
    "ConciliumAnswersSlow": {TIMES % "0.25": "0+500x240"},
    "ConciliumCardsRefused": {CARDS % 412: "0+50x240"},
    "ConciliumNoWorker": {"concilium_worker_beats": "0+30x200 6000x40"},
    "ConciliumJobsWaiting": {'concilium_jobs{status="queued"}': "1x240"},
    "ConciliumModelWithdrawn": {'concilium_served_version{model="liver"}': "2x230 0x10"},
    "ConciliumModelAlarm": {'concilium_alarms{model="liver"}': "1x240"},
    "ConciliumErasureNotWiped": {"concilium_unwiped_erasures": "1x240"},
}


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_each_trouble_fires_its_own_alert_and_health_fires_none(tmp_path):
    def scenario(series, *alerts):
        firing = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "4h",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
        }
        inputs = [{"series": name, "values": values} for name, values in series.items()]
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}

    tests = [scenario(HEALTHY), *(scenario(HEALTHY | s, name) for name, s in TROUBLES.items())]
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))

    for command in (["check", "rules", RULES], ["test", "rules", tmp_path / "tests.yml"]):
        result = subprocess.run(["promtool", *command], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(TROUBLES)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_alerts_read_only_metrics_that_are_exported(served):
    served.predict()
    exported = set(re.findall(r"^concilium_\w+", served.http.get("/metrics").text, re.MULTILINE))
    assert set(re.findall(r"concilium_\w+", RULES.read_text())) <= exported


def test_every_setting_is_documented_and_reaches_the_containers():
    documented = re.findall(r"`([A-Z_]+)`", (ROOT / "docs/operation.md").read_text())
    passed = re.findall(r"CONCILIUM_(\w+):", (ROOT / "docker-compose.yml").read_text())

    assert SETTINGS - set(documented) == set()
    assert SETTINGS - set(passed) == {"HOME", "DATABASE_URL_FILE"}
