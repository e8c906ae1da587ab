import django.db.models.deletion
import django.utils.timezone
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('changesets', '0001_initial'),
        ('studies', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='AgentRun',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('task_type', models.CharField(max_length=40)),
                ('task_name', models.CharField(max_length=300)),
                ('status', models.CharField(choices=[('pending', 'Pending'), ('running', 'Running'), ('completed', 'Completed'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='pending', max_length=10)),
                ('progress', models.CharField(blank=True, max_length=300)),
                ('input_artifacts', models.JSONField(default=dict)),
                ('input_constraints', models.JSONField(default=list)),
                ('result', models.JSONField(default=dict, help_text='What the task found, apart from any ChangeSet.')),
                ('error_message', models.TextField(blank=True)),
                ('model_id', models.CharField(blank=True, max_length=100)),
                ('model_note', models.TextField(blank=True, help_text='Whether the model was used and, if not, why.')),
                ('usage_stats', models.JSONField(default=dict)),
                ('started_at', models.DateTimeField(null=True)),
                ('completed_at', models.DateTimeField(null=True)),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('output_changeset', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='run', to='changesets.changeset')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='runs', to='studies.study')),
            ],
            options={
                'verbose_name': 'run',
                'ordering': ['-created_at'],
            },
        ),
    ]
