"""The local judge: an entailment model on ONNX Runtime, over retrieved passages."""
