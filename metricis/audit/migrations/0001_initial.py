import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='AuditEntry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('chain', models.CharField(max_length=36)),
                ('sequence', models.PositiveBigIntegerField()),
                ('timestamp', models.DateTimeField()),
                ('action', models.CharField(max_length=60)),
                ('actor_name', models.CharField(blank=True, max_length=150)),
                ('object_type', models.CharField(blank=True, max_length=60)),
                ('object_pk', models.CharField(blank=True, max_length=255)),
                ('cid', models.CharField(blank=True, max_length=32, verbose_name='request id')),
                ('detail_hash', models.CharField(max_length=64)),
                ('hash', models.CharField(max_length=64)),
                ('actor', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name_plural': 'audit entries',
            },
        ),
        migrations.CreateModel(
            name='Chain',
            fields=[
                ('id', models.CharField(max_length=36, primary_key=True, serialize=False)),
                ('length', models.PositiveBigIntegerField(default=0)),
                ('last_hash', models.CharField(blank=True, max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name='AuditDetail',
            fields=[
                ('entry', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, related_name='detail', serialize=False, to=settings.AUDITLOG_LOGENTRY_MODEL)),
                ('salt', models.CharField(max_length=32)),
                ('body', models.TextField()),
                ('redaction', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUDITLOG_LOGENTRY_MODEL)),
            ],
        ),
        migrations.AddIndex(
            model_name='auditentry',
            index=models.Index(fields=['chain', 'action', 'sequence', 'timestamp'], name='audit_audit_chain_28ece3_idx'),
        ),
        migrations.AddIndex(
            model_name='auditentry',
            index=models.Index(fields=['chain', 'actor_name', 'sequence', 'timestamp'], name='audit_audit_chain_00ef5b_idx'),
        ),
        migrations.AddIndex(
            model_name='auditentry',
            index=models.Index(fields=['chain', 'timestamp', 'sequence'], name='audit_audit_chain_b35033_idx'),
        ),
        migrations.AddIndex(
            model_name='auditentry',
            index=models.Index(fields=['object_pk'], name='audit_audit_object__d01703_idx'),
        ),
        migrations.AddConstraint(
            model_name='auditentry',
            constraint=models.UniqueConstraint(fields=('chain', 'sequence'), name='audit_one_per_place'),
        ),
    ]
