"""From any learner's scores, and the tags' names, to probabilities. docs/decision.md has the equations.

`predictor`, `moments` and `words` apply a model, with NumPy alone; the other modules fit one.
"""
