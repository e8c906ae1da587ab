"""The small trial on a real server, set up through its API."""

from tests.live import PASSWORD
from tests.metricis.participants import helpers


class RemoteTrial:
    """`path` is the study's address in the API. The coordinator has site 101."""

    def __init__(self, server, path):
        self.server, self.path, self.keys = server, path, set()
        for code, name in {"101": "Toronto", "102": "Leeds"}.items():
            self.post("sites", {"code": code, "name": name})
        self.post("members", {"username": "crc", "role": "crc", "sites": ["101"]})
        self.api = server.create_api_client()
        self.publish(helpers.make_trial_design())

    def post(self, path, body=None, username="dm"):
        with self.server.create_api_client(username) as api:
            response = api.post(f"{self.path}/{path}", json=body)
        assert response.is_success, response.text
        return response.json()

    def publish(self, artifacts):
        items = [
            {
                "artifact_type": artifact.artifact_type,
                "artifact_oid": artifact.oid,
                "action": "update" if artifact.key in self.keys else "create",
                "after_state": artifact.dump_state(),
            }
            for artifact in artifacts
        ]
        self.keys.update(artifact.key for artifact in artifacts)
        applied = self.post("ai/changesets", {"items": items, "apply": True})
        version = f"versions/{applied['target_metadata_version_id']}"
        self.post(f"{version}/submit")
        self.post(f"{version}/approve", {"username": "pi", "password": PASSWORD}, "pi")
        self.post(f"{version}/publish")

    def load(self, dm):
        self.api.post(f"{self.path}/participants/import", files={"files": ("dm.csv", dm)}).raise_for_status()
