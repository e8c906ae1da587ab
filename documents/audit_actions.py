actions = [
    ("ai_document_upload", "Uploaded a document"),
    ("ai_document_archive", "Archived a document"),
    ("ai_document_fail", "A document could not be read"),
    ("ai_document_purge_start", "Started a purge of participant records from documents"),
    ("ai_document_purge", "Purged a stored file"),
    ("ai_document_purge_fail", "A purge of documents stopped"),
]
