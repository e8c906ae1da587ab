import changesets.models
import django.core.serializers.json
import django.db.models.deletion
import django.utils.timezone
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('design', '0001_initial'),
        ('studies', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='ChangeSet',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('title', models.CharField(max_length=300)),
                ('summary', models.TextField(blank=True)),
                ('risk_flags', models.JSONField(default=list)),
                ('status', models.CharField(choices=[('draft', 'Draft'), ('validating', 'Validating'), ('ready', 'Ready'), ('applied', 'Applied'), ('rejected', 'Rejected')], default='validating', max_length=12)),
                ('validation_status', models.CharField(blank=True, choices=[('passed', 'Passed'), ('warnings', 'Warnings'), ('failed', 'Failed')], max_length=10)),
                ('validation_results', models.JSONField(default=list)),
                ('applied_at', models.DateTimeField(null=True)),
                ('rejected_at', models.DateTimeField(null=True)),
                ('rejection_reason', models.TextField(blank=True)),
                ('applied_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('created_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('rejected_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='changesets', to='studies.study')),
                ('target_metadata_version', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='changesets', to='design.metadataversion')),
                ('gathers_edits', models.BooleanField(default=False, help_text="Its creator's edits by hand go here.")),
                ('reverts', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='reverted_by', to='changesets.changeset')),
                ('revision', models.PositiveIntegerField(default=0, help_text='Rises with every change to it.')),
                ('stale_items', models.JSONField(default=list, help_text='The items under which the draft has changed.')),
                ('validated_against', models.CharField(blank=True, max_length=100)),
                ('validated_revision', models.PositiveIntegerField(default=0)),
            ],
            options={
                'verbose_name': 'ChangeSet',
                'ordering': ['-created_at'],
            },
        ),
        migrations.CreateModel(
            name='ChangeSetItem',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('position', models.PositiveIntegerField()),
                ('artifact_type', models.CharField(max_length=40)),
                ('artifact_id', models.UUIDField(default=uuid.uuid4)),
                ('artifact_oid', models.CharField(max_length=200)),
                ('action', models.CharField(choices=[('create', 'Create'), ('update', 'Update'), ('deprecate', 'Deprecate')], max_length=10)),
                ('before_state', models.JSONField(null=True)),
                ('proposed_state', models.JSONField(null=True)),
                ('after_state', models.JSONField(null=True)),
                ('rationale', models.TextField(blank=True)),
                ('confidence', models.FloatField()),
                ('origin', models.CharField(help_text='code, model, both or person', max_length=10)),
                ('source_references', models.JSONField(default=list)),
                ('questions', models.JSONField(default=list)),
                ('status', models.CharField(choices=[('pending', 'Pending'), ('accepted', 'Accepted'), ('rejected', 'Rejected'), ('needs_input', 'Needs Input')], default='pending', max_length=12)),
                ('reviewer_notes', models.TextField(blank=True)),
                ('reviewed_at', models.DateTimeField(null=True)),
                ('changeset', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='items', to='changesets.changeset')),
                ('reviewed_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('answers', models.JSONField(default=dict, help_text='By question key: the `option` chosen, and its `text`.')),
                ('detached', models.JSONField(default=dict, help_text='What its going did to other items, by their ids.')),
                ('flagged', models.BooleanField(default=False, help_text='Held for a person, whatever its questions say.')),
                ('revision', models.PositiveIntegerField(default=0, help_text="The ChangeSet's, when this last changed.")),
                ('stamp', models.CharField(default=changesets.models.new_stamp, help_text='Every write must renew it.', max_length=16)),
            ],
            options={
                'verbose_name': 'ChangeSet item',
                'ordering': ['position'],
                'indexes': [models.Index(fields=['changeset', 'position', 'stamp'], name='item_stamps')],
            },
        ),
        migrations.CreateModel(
            name='ReviewStep',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('label', models.TextField()),
                ('item', models.UUIDField(help_text='The item acted on, if it was one.', null=True)),
                ('question', models.TextField(blank=True, help_text='The key of the question answered, if it was one.')),
                ('changes', models.JSONField(encoder=django.core.serializers.json.DjangoJSONEncoder, help_text='By item id: values before and after.')),
                ('actor', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('changeset', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='steps', to='changesets.changeset')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
    ]
