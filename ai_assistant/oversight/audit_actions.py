actions = [
    ("ai_finding_create", "An agent raised a finding"),
    ("ai_finding_update", "An agent updated an open finding"),
    ("ai_finding_lapse", "An agent no longer finds what it raised"),
    ("ai_finding_review", "Gave the first of two decisions on a finding"),
    ("ai_finding_decide", "Decided a finding"),
    ("ai_finding_refer", "Referred a finding to the ethics board"),
    ("oversight_settings_update", "Changed the oversight settings"),
]
