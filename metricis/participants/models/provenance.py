"""The columns that let an import merge three ways: where a row came from, and what the EDC last said."""

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models


class ReconciledRow(models.Model):
    """A row that both an import and a user may write.

    The merge base of a field is its entry in `edc_values` or, if it has none, the stored value.
    """

    import_id = models.UUIDField(null=True, editable=False, help_text="The import that added the row.")
    is_manual = models.BooleanField(default=False, help_text="A user entered it, and no extract has had it.")
    edc_values = models.JSONField(
        null=True, encoder=DjangoJSONEncoder, help_text="The last imported value of each corrected field."
    )

    class Meta:
        abstract = True
