import pytest
from jinja2 import TemplateError

from cricshot.templating import Template


def test_text_is_escaped_once_and_helpers_stay_with_their_template(tmp_path):
    (path := tmp_path / "card.html").write_text(
        "{% macro bold(text) %}<b>{{ text | loud }}</b>{% endmacro %}<p>{{ body }}</p>"
    )
    card = Template(path, loud=str.upper)
    with pytest.raises(TemplateError):
        Template(path).render(body="")
    (tmp_path / "bold.html").write_text("{% macro bold(text) %}<b>{{ text }}</b>{% endmacro %}")
    bold = Template(tmp_path / "bold.html").bold("<i>")
    assert card.render(body=bold) == "<p><b>&lt;i&gt;</b></p>"
