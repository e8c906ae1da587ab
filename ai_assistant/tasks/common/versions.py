"""Version numbers of batteries and consents, which are immutable once published."""

from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.artifacts.consent import ConsentVersion
from metricis.design.design import Design
from metricis.design.models import get_published_version
from metricis.studies.models import Study


def get_published_design(study: Study) -> Design:
    version = get_published_version(study)
    return version.design if version else Design()


def assign_version_number[V: (BatteryVersion, ConsentVersion)](
    artifact: V, working: Design, published: Design
) -> V:
    """Returns `artifact` with the draft's version number, or the published number plus one if it differs."""
    draft, signed = working.get(type(artifact), artifact.oid), published.get(type(artifact), artifact.oid)
    if signed and artifact.model_copy(update={"version": signed.version}) == signed:
        return signed
    number = max(draft.version if draft else 1, signed.version + 1 if signed else 1)
    return artifact.model_copy(update={"version": number})
