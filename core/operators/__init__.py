"""Operator schemas by domain, name and opset, and attribute values."""
