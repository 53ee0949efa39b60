"""Words, sentences and clauses. No model is needed for any of it."""
