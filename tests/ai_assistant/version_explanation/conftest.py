from tests.ai_assistant.llm.mock import claude  # noqa: F401
