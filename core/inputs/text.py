"""Text as a model's inputs: the tokens, and the mask, positions and empty cache that follow from them."""

from pathlib import Path

import numpy as np

from onnxlens.core.errors import RunError
from onnxlens.core.files.arrays.fitting import fitting_shape
from onnxlens.core.graph.elements import Array
from onnxlens.core.inputs.roles import Roles
from onnxlens.core.inputs.state import cache_length, first_state, fixed_size, in_rows, switch
from onnxlens.core.inputs.tokenizing import tokenizer_for
from onnxlens.core.wording import count, quoted


def text_inputs(roles: Roles, text: str, tokenizer_path: Path | None = None) -> dict[str, Array]:
    if roles.tokens is None:
        return _as_string(roles, text)
    tokenizer = tokenizer_for(roles, tokenizer_path)
    tokens, types = tokenizer.encode(text)
    if not tokens:
        raise RunError("The text has no tokens.")
    if roles.vocabulary and max(tokens) >= roles.vocabulary:
        found = f"{quoted(tokenizer.word(max(tokens)))} is its token {max(tokens):,}"
        raise RunError(f"{tokenizer} does not fit: {found}, and the model has {roles.vocabulary:,}.")
    length = fixed_size(roles, roles.tokens, -1) or len(tokens)
    if len(tokens) > length or (len(tokens) < length and roles.mask is None):
        takes = f"{quoted(roles.tokens)} takes {length:,}" + ", with no mask to hide padding" * (len(tokens) < length)
        raise RunError(f"The text has {count(len(tokens), 'token')}, and {takes}.")
    spare = length - len(tokens)
    batch = fixed_size(roles, roles.tokens, -2) or 1
    state = first_state(roles, roles.tokens, batch)
    past = cache_length(roles, state, length)
    rows = {
        roles.tokens: tokens + [tokenizer.padding] * spare,
        roles.token_types: types + [0] * spare,
        roles.mask: [0] * past + [1] * len(tokens) + [0] * spare,
        roles.positions: list(range(length)),
    }
    values = {name: in_rows(roles, name, row, batch) for name, row in rows.items() if name}
    if roles.length:
        values[roles.length] = switch(roles, roles.length, len(tokens), batch)
    if roles.cache_switch:
        values[roles.cache_switch] = switch(roles, roles.cache_switch, False)
    return values | state


def _as_string(roles: Roles, text: str) -> dict[str, Array]:
    if roles.strings is None:
        raise RunError("The model takes no text: none of its inputs holds tokens or strings.")
    kind = roles.types[roles.strings]
    if (shape := (1,) if kind.shape is None else fitting_shape((1,), kind.shape)) is None:
        raise RunError(f"One text cannot fill {quoted(roles.strings)}, which is {kind}.")
    return {roles.strings: np.full(shape, text, object)}
