"""Merges the study metadata entered when starting the task with the values read from the protocol."""

import re
from dataclasses import replace

from pydantic import BaseModel, ConfigDict, Field

from metricis.design.artifacts.base import Line
from metricis.design.artifacts.schedule import Arm, StudyInfo
from metricis.design.oids import OidGenerator
from metricis.design.proposals import Proposal, ProposalQuestion, ProposalSet, QuestionOption, RiskFlag

USER_INPUT_RATIONALE = "Given when the task was started."
ROMAN = {"iv": "4", "iii": "3", "ii": "2", "i": "1"}


class StudyMetadata(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    phase: Line = ""
    arms: int | list[Line] = Field(default=[], description="Their names, or how many there are.")
    countries: list[Line] = []
    estimated_enrollment: int | None = Field(default=None, ge=0, le=1_000_000)


def merge_study_metadata(proposed: ProposalSet, metadata: StudyMetadata, study_name: str) -> ProposalSet:
    proposals, flags = list(proposed.proposals), list(proposed.risk_flags)
    if metadata.phase or metadata.countries or metadata.estimated_enrollment is not None:
        read = next((p for p in proposals if isinstance(p.artifact, StudyInfo)), None)
        described = _merge_study_info(
            read or Proposal(StudyInfo(name=study_name), USER_INPUT_RATIONALE, origin="person"), metadata
        )
        proposals = [*(p for p in proposals if p is not read), described]
    arms = [p.artifact.name for p in proposals if isinstance(p.artifact, Arm)]
    count = metadata.arms if isinstance(metadata.arms, int) else len(metadata.arms)
    if isinstance(metadata.arms, list) and not arms:
        oids = OidGenerator()
        proposals += [
            Proposal(Arm(arm_oid=oids.generate(Arm, n), name=n), USER_INPUT_RATIONALE, origin="person")
            for n in metadata.arms
        ]
    elif count and count != len(arms):
        message = f"You gave {count} arms, but {len(arms)} were read from the protocol. {'; '.join(arms)}"
        flags.append(RiskFlag(code="arms_disagree", message=message.strip()))
    return replace(proposed, proposals=proposals, risk_flags=flags)


def _parse_phases(text: str) -> list[str]:
    return [
        ROMAN.get(n, n) for n in re.findall(r"\b(iv|i{1,3}|\d)[ab]?\b", text.lower().replace("phase", " "))
    ]


def _merge_study_info(proposal: Proposal, metadata: StudyMetadata) -> Proposal:
    info = proposal.artifact
    assert isinstance(info, StudyInfo)
    questions = list(proposal.questions)
    if info.phase and metadata.phase and _parse_phases(info.phase) != _parse_phases(metadata.phase):
        options = [
            QuestionOption(label=phase, changes={"phase": phase}) for phase in (info.phase, metadata.phase)
        ]
        text = f"The protocol says “{info.phase}” and you gave “{metadata.phase}”. Which phase is it?"
        questions.append(ProposalQuestion(key="phase", text=text, options=options))
    values = metadata.model_dump(include={"countries", "estimated_enrollment"}) | {
        "phase": info.phase or metadata.phase
    }
    return replace(proposal, artifact=info.model_copy(update=values), questions=questions)
