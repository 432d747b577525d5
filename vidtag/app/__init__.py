"""`vidtag review`: a local web app in which a person teaches tags, and the model learns meanwhile.

`server` lets the owner in, and `api` turns requests into calls on a `Session`. `views`, `grids` and `exports`
make the replies. The pages are in `static/`, and share components with the report in `export/templates/`.

A session joins three parts:

- `library` reads the videos. `groups` and `feeds` choose among their keyframes.
- `labelling` holds what the person has said, as `verdicts`: the `brought` labels, overlaid by the
  `answer_table`. `history` gives undo, and `locator` follows videos that move.
- `live_model` keeps the model current, through `fitting`, and `model_keeper` saves it.
"""
