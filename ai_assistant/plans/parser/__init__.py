"""The built-in planner. It returns a plan only if it parses every word, and otherwise asks a question.

`requests` splits a request into clauses and matches each to an intent. `question_frames` finds what a
question asks for, and `questions` builds its query. A description of participants goes to `tokenizer`, which
links its words to `lexicon`, `synonyms` and the study's data; to `phrases`, which attaches qualifiers; and to
`population`, which builds the criteria with `terms` and `qualifiers`. `builder` collects the steps.
"""
