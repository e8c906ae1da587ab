"""Each agent is a function from a study to an `AgentAssessment`.

`oversight/runner.py` runs it and stores the findings.
"""
