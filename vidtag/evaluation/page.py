"""An evaluation as one self-contained page, without scripts."""

from base64 import b64encode

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from vidtag.evaluation import plots
from vidtag.evaluation.results import Evaluation
from vidtag.evaluation.text import figure
from vidtag.measures import MEASURES
from vidtag.text import clock, count, printable


def render(evaluation: Evaluation) -> str:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("vidtag.evaluation"), PackageLoader("vidtag.export")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters |= {"figure": figure, "clock": clock, "base64": lambda data: b64encode(data).decode()}
    template = environment.get_template("report.html")
    return template.render(vars(evaluation), plots=plots, headings=MEASURES, count=count)
