from django.contrib import admin

from metricis.design.catalogue.models import Module, Output


class OutputInline(admin.TabularInline):
    model = Output
    extra = 0
    min_num = 1


@admin.register(Module)
class ModuleAdmin(admin.ModelAdmin):
    list_display = ("name", "code", "domains", "minutes", "practice_effect", "needs_licence", "available")
    list_filter = ("available", "needs_licence", "practice_effect")
    search_fields = ("name", "code", "aliases", "domains")
    inlines = [OutputInline]
