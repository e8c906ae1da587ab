from django import template
from django.utils.safestring import SafeString

from changesets.comments.views import build_panel_context

register = template.Library()


@register.simple_tag(takes_context=True)
def comment_panel(context: template.Context, target_type: str, target_id: object) -> SafeString:
    """The target's threads and a form to start one. Nothing for a role that may not read comments."""
    if not context["access"].can("see_changesets"):
        return SafeString()
    assert context.template is not None
    with context.update(build_panel_context(context["access"], target_type, target_id)):
        return context.template.engine.get_template("comments/_panel.html").render(context)
