"""How good a model is, judged only on rows that it had not seen."""
