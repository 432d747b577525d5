"""`vidtag review`: a local web app in which a person teaches tags, and the model learns meanwhile.

`server` lets the owner in, and `api` turns requests into calls on a `Session`. That joins the `Library` of
videos, the `Labelling` that keeps what the person says, and the `LiveModel`. The pages are in `static/`, and
share their components with the report in `export/templates/`.
"""
