"""How well a model or a learner does on labelled videos."""
