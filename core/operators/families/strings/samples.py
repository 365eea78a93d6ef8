"""What the inputs of these operators need in order to run."""

from onnxlens.core.operators.input_use import Need, known_values, needs

needs(Need.VOCABULARY, "TfIdfVectorizer", 0, answer=known_values)
