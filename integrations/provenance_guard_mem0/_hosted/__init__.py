"""Hosted Mem0, which has no hook before storage: extract here, judge, then write with `infer=False`."""
