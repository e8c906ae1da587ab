"""The Study Assistant: runs, and the tasks that they perform."""
