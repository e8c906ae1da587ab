"""One module or package per task. Each lists what it offers as `tasks`."""
