from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ai_assistant.llm.client import send_requests
from ai_assistant.llm.reply import LLMOutput
from ai_assistant.llm.request import LLMRequest

ECHO_WORD = "ready"


class Echo(LLMOutput):
    word: str


class Command(BaseCommand):
    help = "Makes one small call to test the API key and the model. It needs no database."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        (reply,) = send_requests([LLMRequest("check.v1", {"word": ECHO_WORD}, Echo)])
        if reply.answer is None:
            raise CommandError(f"Claude cannot be used: {reply.reason}.")
        if reply.answer.word.strip().casefold() != ECHO_WORD:
            raise CommandError(f"{reply.model_id} answered, but not with the word it was asked to repeat.")
        self.stdout.write(
            f"{reply.model_id} answered in {reply.seconds:.1f} s, using {reply.usage.total:,} tokens."
        )
