"""Self-contained HTML pages. Everything that goes into one is escaped."""

from pathlib import Path

import jinja2

from mer_tf.conventions import AXES
from mer_tf.system import files


def write_page(path: Path, template: str, **content: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mer_tf.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = environment.get_template(template).render(axes=AXES, **content)
    files.write_text(path, page)
