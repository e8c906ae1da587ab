from django.apps import AppConfig


class LlmConfig(AppConfig):
    name = "ai_assistant.llm"
    label = "claude"  # released tables and migrations carry this label
